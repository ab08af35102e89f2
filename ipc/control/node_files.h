// The files that stand in for a node's part of /sys and /dev/infiniband.
//
// Each function asks the daemon of the fabric that the environment names, about the node that it
// names, on a connection of its own. Any thread may call them. They block, are not cancellation
// points, and throw as ControlClient does.
#pragma once

#include <string>
#include <string_view>

#include "os/file_descriptor.h"

namespace ibemu::ipc {

/// Returns the directory that stands in for `/` in the node's RDMA paths, relative to the fabric's.
/// With `counters`, the daemon brings the port counters there up to date first.
std::string request_node_root(bool counters = false);

/// Opens a file of /dev/infiniband, such as "umad0". ipc/devices/device_file.h describes the
/// result.
os::FileDescriptor request_device_file(std::string_view name, bool nonblocking);

}  // namespace ibemu::ipc
