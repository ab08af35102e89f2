#include "provider/shim/paths.h"

#include <sys/stat.h>
#include <unistd.h>
#include <unwind.h>

#include <atomic>
#include <cstdio>
#include <filesystem>

#include "ipc/control/fabric_directory.h"
#include "ipc/control/node_files.h"
#include "os/no_cancellation.h"

namespace ibemu::shim {
namespace {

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

/// The daemon's answer for one fabric and node. It is never freed, so readers need no lock, and a
/// fork can leave none held.
struct KnownNode {
  std::string fabric;
  std::string node;
  std::string folder;                  ///< Its name among the nodes' folders.
  const KnownNode* earlier = nullptr;  ///< Keeps it out of leak checkers' reports.
};

/// Returns the type of the file itself, such as S_IFLNK, or 0 if there is none.
mode_t type_of(int directory, const std::string& path) {
  struct stat status{};
  fstatat(directory, path.c_str(), &status, AT_SYMLINK_NOFOLLOW);
  return status.st_mode & S_IFMT;
}

/// Returns the path of the node's root, where `nodes` is that of the folder of all nodes' files,
/// relative to `directory`. Throws if there is no such fabric or node.
std::string node_root(const ipc::FabricDirectory& fabric, int directory, const std::string& nodes) {
  static constinit std::atomic<const KnownNode*> latest = nullptr;
  const std::string_view node = ipc::environment(ipc::kNodeVariable);
  const KnownNode* known = latest.load();
  // A shell can outlive a fabric, and go on to use the next one of that name.
  if (known == nullptr || known->fabric != fabric.path() || known->node != node ||
      type_of(directory, nodes + "/" + known->folder) != S_IFDIR) {
    prime_unwinder();
    auto* found = new KnownNode{fabric.path(), std::string(node),
                                std::filesystem::path{ipc::request_node_root()}.filename()};
    found->earlier = latest.exchange(found);
    known = found;
  }
  return nodes + "/" + known->folder;
}

/// The daemon writes only folders and plain files, but for the links in /dev/infiniband. Anything
/// else has been planted. This looks at each component of `path` that ends at `from` or later.
bool leads_astray(int directory, const std::string& path, std::size_t from) {
  for (std::size_t end = from;; end = path.find('/', end + 1)) {
    const mode_t type = type_of(directory, path.substr(0, end));
    if (type != S_IFDIR) return type != S_IFREG && type != 0;
    if (end == std::string::npos) return false;
  }
}

/// Returns NAME if the path is /dev/infiniband/NAME.
std::string_view device_in(std::string_view path) {
  if (next_component(path) != "dev") return {};
  next_component(path);
  const std::string_view name = next_component(path);
  return path.empty() && name != ".." ? name : std::string_view{};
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
    locate(path);
  } catch (const std::exception& failure) {
    complain_once(failure.what());
  }
  errno = saved_errno;
}

Redirection::~Redirection() {
  const os::NoCancellation uncancellable;
  pass_.reset();
}

void Redirection::locate(const char* path) {
  const os::NoCancellation uncancellable;
  const ipc::FabricDirectory fabric;
  pass_ = ipc::Pass::find(fabric);
  const std::string nodes = pass_ ? "." : fabric.nodes();
  std::string found = node_root(fabric, directory(), nodes) + path;
  if (std::string_view{path}.find("/counters") != std::string_view::npos)
    ipc::request_node_root(/*counters=*/true);

  if (!device_in(path).empty() && type_of(directory(), found) != 0) {
    device_ = device_in(path);
    target_ = relative_target_ = "/dev/null";
  } else if (!leads_astray(directory(), found, nodes.size())) {
    target_ = pass_ ? "/proc/thread-self/fd/" + std::to_string(directory()) + "/" + found : found;
    relative_target_ = std::move(found);
  }
}

}  // namespace ibemu::shim
