#include "provider/engine/connection/daemon_connection.h"

#include <cerrno>
#include <system_error>
#include <tuple>
#include <utility>

#include "transport/base/refusal.h"
#include "wire/causes/provider.h"

namespace ibemu::provider {

DaemonConnection::DaemonConnection(std::string device, DataPath& data_path, Pollers& pollers,
                                   ProgressThread& progress_thread, VerbRunner& runner)
    : device_(std::move(device)),
      data_path_(data_path),
      pollers_(pollers),
      progress_thread_(progress_thread),
      runner_(runner) {}

DaemonConnection::Lock DaemonConnection::lock() {
  transport::require(!mutex_.is_held_by_caller(), EDEADLK, causes::kVerbReentered);
  return Lock{mutex_};
}

void DaemonConnection::open(std::unique_ptr<ipc::AdapterClient> client) {
  const Lock held = lock();
  guid_ = client->identity().guid;
  adopt(std::move(client));
  start_data_path();
}

void DaemonConnection::adopt(std::unique_ptr<ipc::AdapterClient> client) {
  transport::require(client->identity().guid == guid_, ENODEV, causes::kContextOfOtherNode);
  doorbell_ = SocketIdentity{client->doorbell().fd()};
  client_ = std::move(client);
}

/// If this throws, it can be called again.
void DaemonConnection::start_data_path() {
  runner_.run_and_flush([this] {
    pollers_.attach(client_->presence());
    data_path_.attach(*client_);
    progress_thread_.start();
  });
}

void DaemonConnection::close() {
  const Lock held{mutex_};
  DataPath::Lock data_path_lock{data_path_.mutex()};
  data_path_.close();
  data_path_lock.unlock();
  progress_thread_.stop();
  data_path_lock.lock();
  pollers_.detach();
  data_path_.detach();
  data_path_lock.unlock();
  // If the program has closed the descriptors, their numbers are no longer ours to close.
  if (client_ && !doorbell_.is_current()) std::ignore = client_.release();
  client_.reset();
}

bool DaemonConnection::check_connection() {
  return runner_.run_and_flush([this] {
    const bool is_connected = progress_thread_.is_started();
    if (is_connected && !data_path_.link()->is_intact()) data_path_.fail_for_lost_daemon();
    data_path_.require_not_failed();
    return is_connected;
  });
}

void DaemonConnection::require_connected() {
  if (!check_connection()) client(lock());
}

ipc::AdapterClient& DaemonConnection::client(const Lock& /*lock*/) {
  while (!check_connection()) {
    if (!client_) adopt(std::make_unique<ipc::AdapterClient>(device_));
    start_data_path();
  }
  return *client_;
}

void DaemonConnection::supply_qpns() {
  const Lock held = lock();
  ipc::AdapterClient& daemon = client(held);
  if (!runner_.run_and_flush([this] { return data_path_.lacks_qpns(); })) return;
  const Qpn first = daemon.claim_qpn_block();
  runner_.run_and_flush(
      [&] { data_path_.supply_qpns({first, ipc::AdapterClient::kQpnBlockSize}); });
}

void DaemonConnection::release(const Lock& /*lock*/,
                               const std::function<void(ipc::AdapterClient&)>& request) {
  if (!client_ || data_path_.has_failed() || !doorbell_.is_current()) return;
  try {
    request(*client_);
  } catch (const std::system_error&) {
    runner_.run_and_flush([this] { data_path_.fail_for_lost_daemon(); });
  }
}

void DaemonConnection::leave_to_parent() {
  if (client_ && doorbell_.is_current()) client_->abandon();
  std::ignore = client_.release();
  ++generation_;
}

}  // namespace ibemu::provider
