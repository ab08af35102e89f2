#include "trunk/shared_memory/rendezvous.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <filesystem>

#include "os/error.h"
#include "os/unix_socket.h"

namespace ibemu::trunk {
namespace {

os::FileDescriptor lock_side(const SharedMemorySettings& settings) {
  const std::string path = settings.path + (settings.side == Side::kFirst ? ".1.lock" : ".2.lock");
  const int flags = O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  os::FileDescriptor lock{os::checked(open(path.c_str(), flags, S_IRUSR | S_IWUSR), path.c_str())};
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  throw os::Error(EADDRINUSE,
                  "another daemon holds this end of " + settings.path +
                      "; start each site once, and give each subnet its own trunks.name");
}

os::FileDescriptor connect_if_listening(const std::string& path) try {
  return os::connect_to(path);
} catch (const std::system_error& error) {
  const bool nobody_listens =
      error.code().value() == ENOENT || error.code().value() == ECONNREFUSED;
  if (!nobody_listens) throw;
  return {};
}

}  // namespace

Rendezvous::Rendezvous(const SharedMemorySettings& settings, const WatchSet& watched)
    : path_(settings.path), lock_(lock_side(settings)) {
  if (settings.side != Side::kFirst) return;
  if (std::filesystem::is_socket(path_)) std::filesystem::remove(path_);
  listener_ = os::listen_at(path_);
  watch_.emplace(watched, listener_.get());
}

Rendezvous::~Rendezvous() {
  if (is_listener()) unlink(path_.c_str());
}

os::FileDescriptor Rendezvous::try_connect() {
  if (!is_listener()) return connect_if_listening(path_);
  return os::FileDescriptor{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
}

}  // namespace ibemu::trunk
