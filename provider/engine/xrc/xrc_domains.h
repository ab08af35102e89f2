#pragma once

#include <map>
#include <memory>

#include "ipc/control/adapter_client.h"
#include "os/file_descriptor.h"
#include "provider/engine/connection/daemon_connection.h"
#include "transport/queues/xrc_domain.h"

namespace ibemu::provider {

/// Opens and closes one device's XRC domains. The processes of a node know a shared domain by the
/// inode of a file, and the daemon keeps count of who has it open. Within this process, all opens
/// of one inode share one transport::XrcDomain.
///
/// Both functions take the control lock and wait for the daemon, so the caller must hold no lock.
class XrcDomains {
 public:
  /// One open of a domain.
  struct Handle {
    std::shared_ptr<transport::XrcDomain> domain;
    /// Is open for as long as a shared domain is, so that no other file gets its inode.
    os::FileDescriptor file;
    ipc::AdapterClient::Inode inode;
    unsigned generation = 0;  ///< Is that of the connection on which it was opened.
  };

  explicit XrcDomains(DaemonConnection& connection) : connection_(connection) {}

  /// Takes the arguments of ibv_open_xrcd(3). If `fd` is -1, the domain is not shared.
  Handle open(int fd, int open_flags);
  /// Leaves `handle.domain` alone, since QPs and SRQs may still point to it.
  void close(Handle& handle);

 private:
  std::shared_ptr<transport::XrcDomain> domain_of(ipc::AdapterClient::Inode inode);

  DaemonConnection& connection_;
  /// The control lock guards this.
  std::map<ipc::AdapterClient::Inode, std::weak_ptr<transport::XrcDomain>> by_inode_;
};

}  // namespace ibemu::provider
