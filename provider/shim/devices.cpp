#include "provider/shim/devices.h"

#include <fcntl.h>

#include <atomic>
#include <initializer_list>

#include "ipc/control/node_files.h"
#include "ipc/devices/device_file.h"

namespace ibemu::shim {
namespace {

/// Each has its counterpart in switchd/kernel/device_files.cpp.
constexpr std::initializer_list<const Device*> kDevices = {&umad_device, &issm_device,
                                                           &rdma_cm_device};

constinit std::atomic<bool> opened_uverbs = false;
constinit std::atomic<bool> opened_other = false;

}  // namespace

int open_device(const Redirection& path, int flags) {
  if (path.is_uverbs()) {
    opened_uverbs = true;
    // It is read-only, so that the hook for write() has to look only at writes that fail.
    return open(path.target(), (flags & ~(O_ACCMODE | O_CREAT | O_TRUNC)) | O_RDONLY);
  }
  return as_system_call([&] {
    os::FileDescriptor file = ipc::request_device_file(path.device(), (flags & O_NONBLOCK) != 0);
    if ((flags & O_CLOEXEC) == 0) os::checked(fcntl(file.get(), F_SETFD, 0), "fcntl");
    os::checked(fcntl(file.get(), F_SETFL, flags & O_NONBLOCK), "fcntl");
    opened_other = true;
    return file.release();
  });
}

const Device* device_of(int fd) {
  if (!opened_other.load(std::memory_order_relaxed)) return nullptr;
  const ipc::DeviceFileName name{fd};
  for (const Device* device : kDevices) {
    if (name.starts_with(device->prefix)) return device;
  }
  return nullptr;
}

bool uses_verbs() { return opened_uverbs.load(std::memory_order_relaxed); }

}  // namespace ibemu::shim
