#pragma once

#include <sys/socket.h>

#include <memory>
#include <string>

#include "ipc/devices/device_file.h"
#include "switchd/base/program.h"
#include "switchd/base/socket.h"

namespace ibemu::switchd {

/// One open of an emulated device file: the daemon's side of ipc/devices/device_file.h. It is
/// destroyed at the last close, or when the program ends.
///
/// It is called from the event loop, between two turns of forwarding, and may call the fabric. It
/// is used on the daemon's one thread.
class DeviceFile {
 public:
  virtual ~DeviceFile() = default;

  /// Takes a message from ipc::call_device(), which is not trusted. An exception refuses the call,
  /// with the errno of a std::system_error.
  virtual void receive(Bytes message, ipc::DeviceCaller& caller) = 0;
};

/// A program's request to open a file of /dev/infiniband.
struct DeviceOpening {
  std::string name;  ///< An example is "umad0".
  std::size_t node = 0;
  Program program;
  ucred credentials{};
  bool is_nonblocking = false;
};

}  // namespace ibemu::switchd
