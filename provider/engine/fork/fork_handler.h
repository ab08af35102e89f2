#pragma once

#include "provider/engine/connection/daemon_connection.h"
#include "provider/engine/data_path/data_path.h"
#include "provider/engine/waiting/pollers.h"
#include "provider/engine/waiting/progress_thread.h"

namespace ibemu::provider {

/// Carries one device through fork(). It holds both of the device's locks across the call, so that
/// the child finds nothing half done, and then leaves the parent's sockets and thread to the
/// parent.
///
/// Only the atfork handlers call it, one fork at a time, in the order of the declarations. The
/// forking thread may itself hold a lock: a crash inside a verb may have a handler that forks, to
/// start a debugger say. Such a lock is left as it is.
class ForkHandler {
 public:
  ForkHandler(DaemonConnection& connection, DataPath& data_path, Pollers& pollers,
              ProgressThread& progress_thread)
      : connection_(connection),
        data_path_(data_path),
        pollers_(pollers),
        progress_thread_(progress_thread) {}

  /// May wait for the daemon, so it is called for all devices before any lock_data_path().
  void lock_connection();
  void lock_data_path();

  void resume_in_parent();
  void resume_in_child();

 private:
  DaemonConnection& connection_;
  DataPath& data_path_;
  Pollers& pollers_;
  ProgressThread& progress_thread_;
  DaemonConnection::Lock control_lock_;
  DataPath::Lock data_path_lock_;
};

}  // namespace ibemu::provider
