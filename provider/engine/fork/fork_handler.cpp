#include "provider/engine/fork/fork_handler.h"

#include <memory>
#include <mutex>

namespace ibemu::provider {

void ForkHandler::lock_connection() {
  OwnedMutex& mutex = connection_.mutex();
  if (mutex.is_held_by_caller()) return;
  // Another thread that has the control lock may be waiting for this one's data-path lock.
  control_lock_ = data_path_.mutex().is_held_by_caller()
                      ? DaemonConnection::Lock{mutex, std::try_to_lock}
                      : DaemonConnection::Lock{mutex};
}

void ForkHandler::lock_data_path() {
  if (!data_path_.mutex().is_held_by_caller()) data_path_lock_ = DataPath::Lock{data_path_.mutex()};
  progress_thread_.prepare_for_fork();
}

void ForkHandler::resume_in_parent() {
  data_path_lock_ = {};
  control_lock_ = {};
}

/// The child's copies of our sockets must go at once, or the daemon would not see the parent die.
void ForkHandler::resume_in_child() {
  connection_.leave_to_parent();
  progress_thread_.leave_to_parent();
  pollers_.detach();
  data_path_.leave_to_parent();
  // The child does not have the thread that kept lock_connection() from getting the lock.
  if (!connection_.mutex().is_held_by_caller()) std::construct_at(&connection_.mutex());
  resume_in_parent();
}

}  // namespace ibemu::provider
