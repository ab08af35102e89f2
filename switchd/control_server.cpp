#include "switchd/control_server.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>

#include "link/control.h"

namespace ibemu::switchd {
namespace {

link::FileDescriptor listen_afresh(const std::string& path) {
  unlink(path.c_str());
  return link::listen_at(path);
}

link::FileDescriptor copy_of(const link::FileDescriptor& fd) {
  return link::FileDescriptor{fcntl(fd.get(), F_DUPFD_CLOEXEC, 0)};
}

link::FileDescriptor accept_from(const link::FileDescriptor& listener) {
  return link::FileDescriptor{accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
}

}  // namespace

ControlServer::ControlServer(EventLoop& loop, std::string path)
    : loop_(loop),
      path_(std::move(path)),
      listener_(listen_afresh(path_)),
      spare_(copy_of(listener_)),
      watch_(loop, listener_.get()) {
  watch_.while_readable([this] {
    accept();
    return true;
  });
}

ControlServer::~ControlServer() { unlink(path_.c_str()); }

Connection& ControlServer::adopt(link::FileDescriptor socket) {
  return connections_.emplace_back(loop_, std::move(socket));
}

void ControlServer::accept() {
  if (link::FileDescriptor socket = accept_from(listener_)) {
    adopt(std::move(socket));
  } else if (errno == EMFILE || errno == ENFILE) {
    spare_ = {};
    const link::Error full{EMFILE, "the daemon has run out of descriptors; raise its 'ulimit -Hn'"};
    link::send_with(accept_from(listener_).get(), bytes_of(link::failure_line(full)), {},
                    MSG_DONTWAIT);
    spare_ = copy_of(listener_);
  }
}

void ControlServer::serve(Daemon& daemon) {
  connections_.remove_if(std::mem_fn(&Connection::is_over));
  for (Connection& connection : connections_) connection.serve(daemon);
  connections_.remove_if(std::mem_fn(&Connection::is_over));
}

bool ControlServer::is_waiting() const {
  return std::ranges::any_of(connections_, &Connection::is_waiting);
}

}  // namespace ibemu::switchd
