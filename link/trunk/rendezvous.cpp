#include "link/trunk/rendezvous.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <filesystem>

#include "link/error.h"
#include "link/unix_socket.h"

namespace ibemu::link::trunk {
namespace {

FileDescriptor lock_side(const SharedMemorySettings& settings) {
  const std::string path = settings.path + (settings.side == Side::kFirst ? ".1.lock" : ".2.lock");
  const int flags = O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  FileDescriptor lock{checked(open(path.c_str(), flags, S_IRUSR | S_IWUSR), path.c_str())};
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  throw Error(EADDRINUSE, "another daemon holds this end of " + settings.path +
                              "; start each site once, and give each subnet its own trunks.name");
}

FileDescriptor call(const std::string& path) try {
  return connect_to(path);
} catch (const std::system_error& error) {
  const bool host_is_away = error.code().value() == ENOENT || error.code().value() == ECONNREFUSED;
  if (!host_is_away) throw;
  return {};
}

}  // namespace

Rendezvous::Rendezvous(const SharedMemorySettings& settings, const WatchSet& watched)
    : path_(settings.path), lock_(lock_side(settings)) {
  if (settings.side != Side::kFirst) return;
  if (std::filesystem::is_socket(path_)) std::filesystem::remove(path_);
  listener_ = listen_at(path_);
  watch_.emplace(watched, listener_.get());
}

Rendezvous::~Rendezvous() {
  if (is_host()) unlink(path_.c_str());
}

FileDescriptor Rendezvous::meet() {
  if (!is_host()) return call(path_);
  return FileDescriptor{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
}

}  // namespace ibemu::link::trunk
