// /dev/infiniband/rdma_cm, as ipc/devices/rdma_cm_file.h describes it.
#pragma once

#include <functional>
#include <map>

#include "fabric/cm/rdma_cm.h"
#include "switchd/diagnosis/cm_error.h"
#include "switchd/kernel/device_files.h"

namespace ibemu::switchd {
class Daemon;
}

namespace ibemu::switchd::rdma_cm {

class Channel;

/// What all opens of the device share.
struct Service {
  explicit Service(fabric::Fabric& fabric) : manager(fabric) {}

  /// Handles are unique across channels, since an id keeps its own when it migrates.
  std::uint32_t new_handle() { return next_handle++; }

  fabric::cm::RdmaCm manager;
  std::map<std::uint32_t, Channel*> offers;  ///< The ids that are about to migrate, and from where.
  std::uint32_t next_handle = 0;
  /// Addresses or listeners have changed, or are about to.
  std::function<void()> on_change = [] {};
  /// It must only take notes.
  std::function<void(diagnosis::CmError)> on_cm_error;
};

OpenDeviceFile open;

/// Takes a os::Network::text() from a program on `node`, for the address book and for sysfs.
fabric::cm::Origin report_network(Daemon& daemon, std::size_t node, std::string_view text);

}  // namespace ibemu::switchd::rdma_cm
