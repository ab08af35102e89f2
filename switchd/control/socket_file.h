#pragma once

#include <optional>

#include "os/directory.h"
#include "switchd/base/event_loop.h"

namespace ibemu::switchd {

/// Makes, watches and removes the control socket's entry in the fabric's directory. Once that is
/// removed, replaced or moved, alone or with a directory above it, nobody can reach the daemon, not
/// even to stop it.
///
/// The entry is watched rather than the directory, since Linux reports a directory as deleted only
/// when the last file that was in it has been closed. It works from the event loop, on the daemon's
/// one thread.
class SocketFile {
 public:
  /// Replaces a stale socket, so the caller must hold the fabric's lock.
  SocketFile(EventLoop& loop, const os::Directory& directory, mode_t mode);
  SocketFile(const SocketFile&) = delete;
  ~SocketFile();

  const os::FileDescriptor& listener() const { return listener_; }

  /// Returns whether the socket's path has been seen to lead elsewhere, or nowhere.
  bool is_lost() const { return is_lost_; }
  /// Returns whether the directory still has the socket, wherever the directory is now. If not, it
  /// is being removed or is a new daemon's.
  bool is_in_directory() const;

  /// A user can have only so many inotify instances. A daemon that has got none looks at the path
  /// every so often instead. Returns when to call again.
  Deadline look_if_due(Instant now);

 private:
  bool start_watching();
  void look();

  const os::Directory& directory_;
  std::filesystem::path path_;
  os::FileDescriptor listener_;
  struct stat identity_{};
  os::FileDescriptor inotify_;
  std::optional<Watch> watch_;
  Deadline next_look_;
  bool is_lost_ = false;
};

}  // namespace ibemu::switchd
