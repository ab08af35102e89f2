// The files of /dev/infiniband. A uverbs node is /dev/null, opened read-only; the others are
// sockets to the daemon (ipc/devices/device_file.h).
#pragma once

#include <sys/types.h>

#include <cerrno>
#include <cstddef>
#include <new>
#include <string_view>
#include <system_error>

#include "provider/shim/paths.h"

namespace ibemu::shim {

/// How system calls act on one kind of device file. Each returns the call's result, or throws a
/// std::system_error with its errno. Where one is missing, the call fails as Linux fails it.
/// Any thread may make these calls, and they may block as the kernel's would.
struct Device {
  std::string_view prefix;  ///< The names of its files start with this.
  ssize_t (*read)(int fd, void* buffer, std::size_t size) = nullptr;
  ssize_t (*write)(int fd, const void* buffer, std::size_t size) = nullptr;
  int (*ioctl)(int fd, unsigned long request, void* argument) = nullptr;
};

extern const Device umad_device;
/// Has no calls: holding the file open is what tells the port that it has a subnet manager.
extern const Device issm_device;
extern const Device rdma_cm_device;

[[noreturn]] inline void fail(int error) {
  throw std::system_error(error, std::generic_category());
}

/// Does what open(2) does, for a path whose device() is not empty.
int open_device(const Redirection& path, int flags);

/// Returns the kind of device file that `fd` is open on, or null. It costs nothing until the
/// process opens such a file.
const Device* device_of(int fd);
/// Returns whether the process has opened a uverbs node.
bool uses_verbs();

/// Returns the result of `call`, or -1 with errno set from what it throws.
template <typename Call>
auto as_system_call(Call call) -> decltype(call()) {
  try {
    return call();
  } catch (const std::system_error& failure) {
    errno = failure.code().value();
  } catch (const std::bad_alloc&) {
    errno = ENOMEM;
  } catch (const std::exception&) {
    errno = EINVAL;
  }
  return -1;
}

}  // namespace ibemu::shim
