// The daemon's side of ipc/devices/device_file.h.
#pragma once

#include <list>
#include <memory>

#include "ipc/devices/device_file.h"
#include "switchd/base/socket.h"

namespace ibemu::switchd {

class Request;

/// One open of an emulated device file. It is destroyed at the last close, or with the program.
class DeviceFile {
 public:
  virtual ~DeviceFile() = default;

  /// A message from call_device(), which is untrusted. An exception refuses the call, with the
  /// errno of a std::system_error.
  virtual void receive(Bytes message, ipc::DeviceCaller& caller) = 0;
};

/// Opens `name` for request.node(). What the file sends on `socket`, which outlives it, the program
/// can read. Throws to refuse; returns nothing to make open(2) wait, and is then called again.
using OpenDeviceFile = std::unique_ptr<DeviceFile>(Request& request, std::string_view name,
                                                   Socket& socket);

/// All that are open.
class DeviceFiles {
 public:
  explicit DeviceFiles(EventLoop& loop) : loop_(loop) {}

  /// Returns the program's end, or no descriptor if `opener` has it wait.
  os::FileDescriptor open(Request& request, std::string_view name, OpenDeviceFile& opener);
  bool empty() const { return files_.empty(); }

 private:
  struct Entry {
    std::unique_ptr<Socket> socket;
    std::unique_ptr<DeviceFile> file;
  };

  /// Returns false at the last close.
  bool receive(Entry& entry);

  EventLoop& loop_;
  std::list<Entry> files_;
  std::vector<std::uint8_t> buffer_;
};

}  // namespace ibemu::switchd
