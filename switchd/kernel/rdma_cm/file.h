// /dev/infiniband/rdma_cm, as ipc/devices/rdma_cm_file.h describes it.
#pragma once

#include <memory>

#include "switchd/kernel/devices/device_file.h"
#include "switchd/kernel/rdma_cm/service.h"

namespace ibemu::switchd::rdma_cm {

/// The program reads what the file sends on `socket`, which must outlive it.
std::unique_ptr<DeviceFile> open(Service& service, const DeviceOpening& opening, Socket& socket);

}  // namespace ibemu::switchd::rdma_cm
