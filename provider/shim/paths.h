// Which paths are the kernel's RDMA files, and where the daemon keeps their stand-ins.
#pragma once

#include <string>
#include <string_view>

namespace ibemu::shim {

/// Cheap, and safe anywhere: every path that the program uses passes through here.
bool is_rdma_path(const char* path);

/// What stands in for a path for which is_rdma_path() holds.
class Redirection {
 public:
  /// Asks the daemon, the first time. Keeps errno, and does not throw.
  explicit Redirection(const char* path);

  /// /dev/null for a device file, and an empty path, which names nothing, if there is no fabric.
  const char* target() const { return device_.empty() ? target_.c_str() : "/dev/null"; }
  /// Such as "uverbs0", if the path names a file that the node has in /dev/infiniband.
  std::string_view device() const { return device_; }
  bool is_uverbs() const { return device_.starts_with("uverbs"); }

  /// What the program should be told for `resolved`, the canonical form of target().
  std::string restore(std::string_view resolved) const;

 private:
  std::string_view root_;
  std::string target_;
  std::string device_;
};

/// Returns `call` of the path, or of its stand-in.
template <typename Call>
auto with_path(const char* path, Call call) {
  return is_rdma_path(path) ? call(Redirection{path}.target()) : call(path);
}

}  // namespace ibemu::shim
