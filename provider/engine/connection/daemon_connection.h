#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "ipc/control/adapter_client.h"
#include "provider/engine/data_path/data_path.h"
#include "provider/engine/runner/verb_runner.h"
#include "provider/engine/waiting/pollers.h"
#include "provider/engine/waiting/progress_thread.h"
#include "provider/process/owned_mutex.h"
#include "provider/process/private_socket.h"

namespace ibemu::provider {

/// One device's connection to the daemon. It makes every request that waits for the daemon's reply,
/// and starts and stops the parts that use the memory which the daemon has shared.
///
/// It owns the control lock, which is held for as long as a request takes, so for ever if the
/// daemon is stopped. Posts, polls and the progress thread never take that lock. Its holder may
/// take the data-path lock, and so no function here may be called under the data-path lock.
///
/// A forked child starts without a connection, and makes its own when a verb first needs one.
class DaemonConnection {
 public:
  using Lock = std::unique_lock<OwnedMutex>;

  DaemonConnection(std::string device, DataPath& data_path, Pollers& pollers,
                   ProgressThread& progress_thread, VerbRunner& runner);
  DaemonConnection(const DaemonConnection&) = delete;
  ~DaemonConnection() { close(); }

  /// Takes over the first client, from which the device's identity has come.
  void open(std::unique_ptr<ipc::AdapterClient> client);
  /// Ends the progress thread and the connection for good. Objects can still be destroyed.
  void close();

  /// Connects if this is a forked child, and refuses with EIO if the device has failed. If there is
  /// a connection, it does not wait for the control lock.
  void require_connected();
  /// Gets a block of QP numbers from the daemon, unless another thread has just done so.
  void supply_qpns();

  /// Takes the control lock. Refuses with EDEADLK if the calling thread holds it already.
  [[nodiscard]] Lock lock();

  // The caller shows that it holds the control lock by passing it to these.

  /// Does as require_connected(), and returns the client with which to make requests.
  ipc::AdapterClient& client(const Lock& lock);
  /// Makes a request that gives something back. A daemon that has gone holds nothing, so an error
  /// is not thrown, but fails the device.
  void release(const Lock& lock, const std::function<void(ipc::AdapterClient&)>& request);
  /// Returns a number that goes up in each forked child, which holds nothing of its parent's.
  unsigned generation(const Lock& /*lock*/) const { return generation_; }

  // For ForkHandler.
  OwnedMutex& mutex() { return mutex_; }
  /// Closes the sockets in a forked child. It is safe in an atfork handler.
  void leave_to_parent();

 private:
  /// Returns whether there is a connection, and refuses if the device has failed.
  bool check_connection();
  void adopt(std::unique_ptr<ipc::AdapterClient> client);
  void start_data_path();

  const std::string device_;
  DataPath& data_path_;
  Pollers& pollers_;
  ProgressThread& progress_thread_;
  VerbRunner& runner_;

  // The control lock guards the rest.
  OwnedMutex mutex_;
  Guid guid_;
  std::unique_ptr<ipc::AdapterClient> client_;
  /// Stands for all of the client's descriptors in telling whether the program has closed them.
  SocketIdentity doorbell_;
  unsigned generation_ = 0;
};

}  // namespace ibemu::provider
