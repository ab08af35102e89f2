#pragma once

#include <list>
#include <memory>
#include <vector>

#include "fabric/fabric.h"
#include "switchd/kernel/devices/device_file.h"
#include "switchd/kernel/rdma_cm/service.h"

namespace ibemu::switchd {

/// Opens the files of /dev/infiniband that the daemon serves, owns those that are open, and passes
/// each the messages from its socket. It is used from the event loop, on the daemon's one thread.
class DeviceFiles {
 public:
  DeviceFiles(EventLoop& loop, fabric::Fabric& fabric, rdma_cm::Service& rdma_cm)
      : loop_(loop), fabric_(fabric), rdma_cm_(rdma_cm) {}

  /// Returns the program's end of the file. Returns no descriptor if open(2) has to wait, and
  /// should then be called again later. Throws to refuse.
  os::FileDescriptor open(const DeviceOpening& opening, Quotas::Claim claim);

  bool empty() const { return files_.empty(); }

 private:
  struct Entry {
    std::unique_ptr<Socket> socket;
    std::unique_ptr<DeviceFile> file;
  };

  std::unique_ptr<DeviceFile> make(const DeviceOpening& opening, Socket& socket);
  /// Returns false at the last close.
  bool receive(Entry& entry);

  EventLoop& loop_;
  fabric::Fabric& fabric_;
  rdma_cm::Service& rdma_cm_;
  std::list<Entry> files_;
  std::vector<std::uint8_t> buffer_;
};

}  // namespace ibemu::switchd
