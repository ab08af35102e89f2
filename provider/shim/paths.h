// Which paths are the kernel's RDMA files, and where the daemon keeps their stand-ins.
#pragma once

#include <fcntl.h>

#include <optional>
#include <string>
#include <string_view>

#include "ipc/control/pass.h"

namespace ibemu::shim {

/// Returns whether the path is one of the kernel's RDMA files. Every path that the program uses
/// passes through here, so it is cheap, and safe in a signal handler.
bool is_rdma_path(const char* path);

/// The file that stands in for a path for which is_rdma_path() holds. A hook makes one on its stack
/// for the length of one call. It takes no lock.
class Redirection {
 public:
  /// The first one for a node waits for the daemon. It keeps errno, and does not throw.
  explicit Redirection(const char* path);
  Redirection(const Redirection&) = delete;
  ~Redirection();

  /// Returns the path to use instead. That is /dev/null for a device file, and an empty path, which
  /// names nothing, if there is no fabric.
  /// For a process with a pass, the path leads through /proc, and lasts as long as this object.
  const char* target() const { return target_.c_str(); }
  /// These give the same file as the arguments of openat(), which work in a root directory without
  /// /proc.
  int directory() const { return pass_ ? pass_->nodes() : AT_FDCWD; }
  const char* relative_target() const { return relative_target_.c_str(); }
  /// Returns a name such as "uverbs0" if the node has this file in /dev/infiniband, and else
  /// nothing.
  std::string_view device() const { return device_; }
  bool is_uverbs() const { return device_.starts_with("uverbs"); }

 private:
  void locate(const char* path);

  std::optional<ipc::Pass> pass_;
  std::string target_;
  std::string relative_target_;
  std::string device_;
};

/// Returns `call` of the path, or of its stand-in.
template <typename Call>
auto with_path(const char* path, Call call) {
  return is_rdma_path(path) ? call(Redirection{path}.target()) : call(path);
}

}  // namespace ibemu::shim
