#include "provider/engine/xrc/xrc_domains.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "transport/base/refusal.h"

namespace ibemu::provider {

XrcDomains::Handle XrcDomains::open(int fd, int open_flags) {
  if (fd == -1) {
    transport::require((open_flags & O_CREAT) != 0, EINVAL, "a domain with no file needs O_CREAT");
    return {.domain = std::make_shared<transport::XrcDomain>()};
  }
  Handle handle{.file = os::FileDescriptor{os::checked(fcntl(fd, F_DUPFD_CLOEXEC, 0), "fcntl")}};
  struct stat status{};
  os::checked(fstat(fd, &status), "fstat");
  handle.inode = {.device = status.st_dev, .number = status.st_ino};

  const DaemonConnection::Lock lock = connection_.lock();
  handle.generation = connection_.generation(lock);
  handle.domain = domain_of(handle.inode);
  connection_.client(lock).open_xrc_domain(handle.inode, open_flags);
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
