// A pass lets a process go on using its fabric after it has changed its user or its root directory,
// although the fabric's directory and the daemon would now turn it away.
//
// It is one end of a SOCK_SEQPACKET pair, whose other end the daemon holds. To connect, the holder
// sends the daemon one end of a new socket pair. One message stays unread in the pass for good: the
// fabric's path, with a descriptor for the folder of the nodes' files. So the pass says all that
// there is to know, and children can use it after fork() and after exec().
#pragma once

#include <optional>

#include "ipc/control/fabric_directory.h"
#include "os/file_descriptor.h"

namespace ibemu::ipc {

/// Finds and uses the process's one pass. An object borrows the pass's descriptor, which stays open
/// for the life of the process. Any thread may call the functions, and none takes a lock.
class Pass {
 public:
  /// Gets the process a pass for the fabric that its environment names, unless it has one. This
  /// waits for the daemon, and throws if the process cannot reach the fabric now.
  static void obtain();
  /// Returns whether the process has a valid pass for the very path that its environment names.
  /// Unlike find(), this allocates nothing.
  static bool is_held();
  /// Has the process use a pass that was left to it by the program that it ran before exec().
  static void accept_inherited() noexcept;

  /// Returns the process's pass, if it is for this fabric and the daemon that gave it still runs.
  static std::optional<Pass> find(const FabricDirectory& fabric);
  /// Returns the number of the pass's descriptor, if it lies in this inclusive range. A signal
  /// handler may call this.
  static std::optional<unsigned> number_within(unsigned first, unsigned last);

  /// Returns a new connection to the daemon.
  os::FileDescriptor connect() const;
  /// Returns an O_PATH descriptor for the folder FabricDirectory::kNodes.
  int nodes() const { return nodes_.get(); }

 private:
  Pass(int socket, os::FileDescriptor nodes) : socket_(socket), nodes_(std::move(nodes)) {}

  int socket_;
  os::FileDescriptor nodes_;
};

}  // namespace ibemu::ipc
