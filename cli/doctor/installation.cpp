// Whether ibemu's own parts are there, with the libraries that they need.
#include "cli/installation.h"

#include <dlfcn.h>

#include <filesystem>

#include "cli/doctor/checks.h"

namespace ibemu::cli {

Finding check_installation() {
  constexpr const char* kAdvice = "Build or install ibemu again, with the libraries that it needs.";
  try {
    const std::string daemon = daemon_path();
    if (dlopen(preload_path().c_str(), RTLD_NOW) == nullptr)
      return Finding::problem("incomplete", dlerror(), kAdvice);
    return Finding::ok("ibemu " IBEMU_VERSION ", with " + daemon);
  } catch (const std::system_error& failure) {
    return Finding::problem("incomplete", failure.what(), kAdvice);
  }
}

Finding check_dpdk() {
  const std::filesystem::path root =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  if (dlopen((root / "lib/libibemu-dpdk.so").c_str(), RTLD_NOW) != nullptr)
    return Finding::ok("the module for DPDK trunks loads");
  return Finding::note("unavailable", dlerror(),
                       "Only DPDK trunks need it. Install the package ibemu-dpdk, or build ibemu "
                       "where libdpdk-dev is installed.");
}

}  // namespace ibemu::cli
