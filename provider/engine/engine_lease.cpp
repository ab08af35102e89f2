#include "provider/engine/engine_lease.h"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

#include "ipc/control/fabric_directory.h"
#include "provider/process/signals.h"

namespace ibemu::provider {
namespace {

struct Registry {
  struct Entry {
    std::string address;
    std::shared_ptr<Engine> engine;
    unsigned leases = 0;
  };

  std::mutex mutex;
  std::vector<Entry> entries;
};

Registry& registry();

template <void (ForkHandler::*Step)()>
void for_each_engine() {
  for (const Registry::Entry& entry : registry().entries) (entry.engine->fork_handler().*Step)();
}

template <void (ForkHandler::*Step)()>
void after_fork() {
  for_each_engine<Step>();
  registry().mutex.unlock();
  SignalDelay::end();
}

void before_fork() {
  SignalDelay::begin();
  registry().mutex.lock();
  for_each_engine<&ForkHandler::lock_connection>();
  for_each_engine<&ForkHandler::lock_data_path>();
}

/// The registry is never destroyed, since exit handlers close devices.
Registry& registry() {
  static Registry* const instance = [] {
    pthread_atfork(before_fork, after_fork<&ForkHandler::resume_in_parent>,
                   after_fork<&ForkHandler::resume_in_child>);
    start_delaying_signals();
    return new Registry;
  }();
  return *instance;
}

/// A process can move to another node by changing its environment.
std::string address_of(std::string_view device) {
  std::string address{ipc::environment(ipc::kFabricVariable)};
  return address.append(1, '\0')
      .append(ipc::environment(ipc::kNodeVariable))
      .append(1, '\0')
      .append(device);
}

}  // namespace

EngineLease::EngineLease(std::string_view device) {
  Registry& all = registry();
  const std::string address = address_of(device);
  const std::scoped_lock lock{all.mutex};
  auto entry = std::ranges::find_if(all.entries, [&](const Registry::Entry& candidate) {
    return candidate.address == address && !candidate.engine->data_path().has_failed();
  });
  if (entry == all.entries.end()) {
    entry = all.entries.insert(entry, {address, std::make_shared<Engine>(std::string{device})});
  }
  ++entry->leases;
  engine_ = entry->engine;
}

EngineLease::~EngineLease() {
  Registry& all = registry();
  const std::scoped_lock lock{all.mutex};
  const auto entry = std::ranges::find(all.entries, engine_, &Registry::Entry::engine);
  if (--entry->leases != 0) return;
  engine_->connection().close();
  all.entries.erase(entry);
}

}  // namespace ibemu::provider
