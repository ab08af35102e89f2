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

class Pass {
 public:
  /// Gets the process a pass for the fabric that its environment names, unless it has one. Throws
  /// if the process cannot reach the fabric now.
  static void obtain();
  /// Whether the process has a valid pass for the very path that its environment names. Unlike the
  /// other functions that can tell, this one allocates nothing.
  static bool is_held();
  /// Has the process use a pass that was left to it by the program that it ran before exec().
  static void accept_inherited() noexcept;

  /// The process's pass, if it is for this fabric and the daemon that gave it still runs.
  static std::optional<Pass> find(const FabricDirectory& fabric);
  /// The number of the pass's descriptor, if it lies in this range. Safe in a signal handler.
  static std::optional<unsigned> number_within(unsigned first, unsigned last);

  /// A new connection to the daemon.
  os::FileDescriptor connect() const;
  /// A descriptor for FabricDirectory::kNodes.
  int nodes() const { return nodes_.get(); }

 private:
  Pass(int socket, os::FileDescriptor nodes) : socket_(socket), nodes_(std::move(nodes)) {}

  int socket_;
  os::FileDescriptor nodes_;
};

}  // namespace ibemu::ipc
