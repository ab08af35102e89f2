#include "provider/engine/xrc/xrc_domains.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "transport/base/refusal.h"
#include "wire/causes/provider.h"

namespace ibemu::provider {
namespace {

void open_at_daemon(ipc::AdapterClient& daemon, ipc::AdapterClient::Inode inode, int flags) try {
  daemon.open_xrc_domain(inode, flags);
} catch (const std::system_error& failure) {
  // The processes of a node race to create a domain, so sound programs meet both of these.
  constexpr auto kRoutine = transport::Refusal::Severity::kRoutine;
  const int error = failure.code().value();
  if (error == EAGAIN && (flags & O_CREAT) == 0)
    transport::refuse(error, causes::kXrcdNotFound, kRoutine);
  if (error == EINVAL && (flags & O_EXCL) != 0)
    transport::refuse(error, causes::kXrcdExists, kRoutine);
  throw;
}

}  // namespace

XrcDomains::Handle XrcDomains::open(int fd, int open_flags) {
  if (fd == -1) {
    transport::require((open_flags & O_CREAT) != 0, EINVAL, causes::kXrcdLacksCreateFlag);
    return {.domain = std::make_shared<transport::XrcDomain>()};
  }
  Handle handle{.file = os::FileDescriptor{os::checked(fcntl(fd, F_DUPFD_CLOEXEC, 0), "fcntl")}};
  struct stat status{};
  os::checked(fstat(fd, &status), "fstat");
  handle.inode = {.device = status.st_dev, .number = status.st_ino};

  const DaemonConnection::Lock lock = connection_.lock();
  handle.generation = connection_.generation(lock);
  handle.domain = domain_of(handle.inode);
  open_at_daemon(connection_.client(lock), handle.inode, open_flags);
  return handle;
}

std::shared_ptr<transport::XrcDomain> XrcDomains::domain_of(ipc::AdapterClient::Inode inode) {
  std::erase_if(by_inode_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<transport::XrcDomain> domain = by_inode_[inode].lock();
  if (!domain) by_inode_[inode] = domain = std::make_shared<transport::XrcDomain>();
  return domain;
}

void XrcDomains::close(Handle& handle) {
  if (!handle.file) return;
  const DaemonConnection::Lock lock = connection_.lock();
  if (handle.generation != connection_.generation(lock)) return;
  connection_.release(lock,
                      [&](ipc::AdapterClient& daemon) { daemon.close_xrc_domain(handle.inode); });
  handle.file = {};
}

}  // namespace ibemu::provider
