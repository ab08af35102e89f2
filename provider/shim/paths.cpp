#include "provider/shim/paths.h"

#include <unistd.h>
#include <unwind.h>

#include <atomic>
#include <cstdio>
#include <filesystem>

#include "link/control.h"

namespace ibemu::shim {
namespace {

constexpr std::string_view kDeviceDirectory = "/dev/infiniband/";

/// Takes the next component off `rest`, passing over extra slashes and ".".
std::string_view next_component(std::string_view& rest) {
  while (rest.starts_with('/')) {
    rest.remove_prefix(1);
    const std::string_view component = rest.substr(0, rest.find('/'));
    rest.remove_prefix(component.size());
    if (!component.empty() && component != ".") return component;
  }
  return {};
}

/// Our copy of the unwinder sets up its tables when it first walks a stack. pthread_cancel walks
/// with the system's copy, and would find them empty when it came to one of our destructors.
void prime_unwinder() {
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
}

/// The daemon's answer for one value of the environment. Never freed, so readers need no lock, and
/// a fork can leave none held.
struct KnownNode {
  std::string fabric;
  std::string node;
  std::string root;
  const KnownNode* earlier = nullptr;  ///< Keeps it out of leak checkers' reports.
};

/// Throws if there is no such fabric or node.
std::string_view node_root() {
  static constinit std::atomic<const KnownNode*> latest = nullptr;
  const std::string_view fabric = link::environment(link::kFabricVariable);
  const std::string_view node = link::environment(link::kNodeVariable);
  const KnownNode* known = latest.load();
  // A shell can outlive a fabric, and go on to use the next one of that name.
  if (known == nullptr || known->fabric != fabric || known->node != node ||
      access(known->root.c_str(), F_OK) != 0) {
    prime_unwinder();
    auto* found = new KnownNode{std::string(fabric), std::string(node),
                                std::filesystem::canonical(link::request_node_root())};
    found->earlier = latest.exchange(found);
    known = found;
  }
  return known->root;
}

void complain_once(const char* message) {
  static constinit std::atomic_flag complained;
  if (!complained.test_and_set()) std::fprintf(stderr, "ibemu: %s\n", message);
}

}  // namespace

bool is_rdma_path(const char* path) {
  if (path == nullptr || path[0] != '/') return false;
  std::string_view rest = path;
  const std::string_view top = next_component(rest);
  if (top == "dev") return next_component(rest) == "infiniband";
  if (top == "run") return next_component(rest) == "ibacm.port";
  if (top != "sys" || next_component(rest) != "class") return false;
  const std::string_view name = next_component(rest);
  return name.starts_with("infiniband") || (name == "misc" && next_component(rest) == "rdma_cm");
}

Redirection::Redirection(const char* path) {
  const int saved_errno = errno;
  try {
    root_ = node_root();
    target_ = std::string(root_) + path;
    std::string_view rest = path;
    if (rest.find("/counters") != std::string_view::npos)
      link::request_node_root(/*counters=*/true);
    if (next_component(rest) == "dev") {
      next_component(rest);
      const std::string_view name = next_component(rest);
      if (rest.empty() && name != ".." && access(target_.c_str(), F_OK) == 0) device_ = name;
    }
  } catch (const std::exception& failure) {
    complain_once(failure.what());
  }
  errno = saved_errno;
}

std::string Redirection::restore(std::string_view resolved) const {
  if (!device_.empty()) return std::string(kDeviceDirectory) + device_;
  if (resolved.starts_with(root_)) resolved.remove_prefix(root_.size());
  return resolved.empty() ? "/" : std::string(resolved);
}

}  // namespace ibemu::shim
