#include "link/trunk/rendezvous.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <filesystem>

#include "link/unix_socket.h"

namespace ibemu::link::trunk {
namespace {

FileDescriptor open_lock(const std::string& path) {
  const int flags = O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
  return FileDescriptor{checked(open(path.c_str(), flags, S_IRUSR | S_IWUSR), path.c_str())};
}

}  // namespace

Rendezvous::Rendezvous(std::string path, const WatchSet& watched)
    : path_(std::move(path)), watched_(watched), lock_(open_lock(path_ + ".lock")) {}

Rendezvous::~Rendezvous() {
  if (is_host()) unlink(path_.c_str());
}

FileDescriptor Rendezvous::meet() {
  if (!is_host() && flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) listen();
  if (!is_host()) return connect_to(path_);
  return FileDescriptor{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
}

void Rendezvous::listen() {
  if (std::filesystem::is_socket(path_)) std::filesystem::remove(path_);
  listener_ = listen_at(path_);
  watch_.emplace(watched_, listener_.get());
}

}  // namespace ibemu::link::trunk
