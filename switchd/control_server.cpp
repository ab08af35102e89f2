#include "switchd/control_server.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

#include "link/control.h"

namespace ibemu::switchd {
namespace {

link::FileDescriptor listen_afresh(const std::string& path) {
  unlink(path.c_str());
  return link::listen_at(path);
}

link::FileDescriptor accept_from(const link::FileDescriptor& listener) {
  return link::FileDescriptor{accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
}

void turn_away(const link::FileDescriptor& socket, const link::Error& why) {
  link::send_with(socket.get(), bytes_of(link::failure_line(why)), {}, MSG_DONTWAIT);
}

}  // namespace

ControlServer::ControlServer(EventLoop& loop, std::string path, std::vector<uid_t> guests)
    : loop_(loop),
      path_(std::move(path)),
      guests_(std::move(guests)),
      listener_(listen_afresh(path_)),
      spare_(copy_of(listener_)),
      watch_(loop, listener_.get()) {
  // A file's mode cannot name users, so admit() does the choosing.
  if (!guests_.empty()) link::checked(chmod(path_.c_str(), 0666), path_.c_str());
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
    admit(std::move(socket));
  } else if (errno == EMFILE || errno == ENFILE) {
    spare_ = {};
    turn_away(accept_from(listener_),
              {EMFILE, "the daemon has run out of descriptors; raise its 'ulimit -Hn'"});
    spare_ = copy_of(listener_);
  }
}

void ControlServer::admit(link::FileDescriptor socket) {
  const uid_t user = link::peer_of(socket.get()).uid;
  if (user == geteuid() || user == 0 || std::ranges::count(guests_, user) != 0) {
    adopt(std::move(socket));
  } else {
    turn_away(socket, {EACCES, "the fabric is another user's, who has not given --allow-user " +
                                   std::to_string(user)});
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
