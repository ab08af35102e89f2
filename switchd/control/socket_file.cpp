#include "switchd/control/socket_file.h"

#include <sys/inotify.h>

#include <array>

#include "ipc/control/fabric_directory.h"
#include "os/unix_socket.h"

namespace ibemu::switchd {
namespace {

constexpr const char* kSocketName = ipc::FabricDirectory::kSocket;
constexpr Duration kLookInterval = std::chrono::seconds{2};

}  // namespace

SocketFile::SocketFile(EventLoop& loop, const os::Directory& directory, mode_t mode)
    : directory_(directory), path_(canonical(directory.path()) / kSocketName) {
  directory_.remove(kSocketName);
  const mode_t usual_umask = umask(0);
  listener_ = os::listen_at(directory_.path() / kSocketName, mode);
  umask(usual_umask);
  os::checked(lstat(path_.c_str(), &identity_), path_.c_str());

  if (start_watching()) {
    watch_.emplace(loop, inotify_.get()).while_readable([this] {
      std::array<char, 4096> events;
      while (read(inotify_.get(), events.data(), events.size()) > 0) continue;
      look();
      return true;
    });
  } else {
    next_look_ = Instant{};
  }
  look();
}

SocketFile::~SocketFile() {
  if (is_in_directory()) directory_.remove(kSocketName);
}

bool SocketFile::is_in_directory() const { return directory_.holds(kSocketName, identity_); }

bool SocketFile::start_watching() {
  inotify_ = os::FileDescriptor{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  std::filesystem::path folder = path_.parent_path();
  if (inotify_add_watch(inotify_.get(), folder.c_str(), IN_DELETE | IN_MOVE | IN_MOVE_SELF) < 0)
    return false;
  // A folder above that the user may not read cannot be watched, and is hardly the user's to move.
  while ((folder = folder.parent_path()).has_relative_path())
    inotify_add_watch(inotify_.get(), folder.c_str(), IN_MOVE_SELF);
  return true;
}

void SocketFile::look() {
  struct stat found{};
  if (lstat(path_.c_str(), &found) == 0) {
    is_lost_ = found.st_dev != identity_.st_dev || found.st_ino != identity_.st_ino;
  } else {
    is_lost_ = errno == ENOENT || errno == ENOTDIR;
  }
}

Deadline SocketFile::look_if_due(Instant now) {
  if (next_look_ && now >= *next_look_) {
    look();
    next_look_ = now + kLookInterval;
  }
  return is_lost_ ? now : next_look_;
}

}  // namespace ibemu::switchd
