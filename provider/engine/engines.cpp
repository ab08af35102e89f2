#include "provider/engine/engines.h"

#include <pthread.h>

#include <thread>
#include <vector>

#include "link/adaptive_wait.h"
#include "link/clock.h"
#include "link/fabric_directory.h"

namespace ibemu::provider {
namespace {

/// A thread that takes longer than this between polls has other work, and is not held up.
constexpr Duration kTightLoop = std::chrono::microseconds{10};

struct Registry {
  struct Entry {
    std::string address;
    Engine* engine;
    std::weak_ptr<Engine> shared;
  };

  std::mutex mutex;
  std::vector<Entry> entries;
  std::atomic<std::size_t> size = 0;
};

Registry& registry();

template <void (Engine::*Step)()>
void for_each_engine() {
  for (const Registry::Entry& entry : registry().entries) (entry.engine->*Step)();
}

template <void (Engine::*Step)()>
void after_fork() {
  for_each_engine<Step>();
  registry().mutex.unlock();
}

void before_fork() {
  registry().mutex.lock();
  for_each_engine<&Engine::before_fork>();
}

/// Never destroyed, since exit handlers close devices.
Registry& registry() {
  static Registry* const instance = [] {
    pthread_atfork(before_fork, after_fork<&Engine::after_fork_in_parent>,
                   after_fork<&Engine::after_fork_in_child>);
    return new Registry;
  }();
  return *instance;
}

void retire(Engine* engine) {
  Registry& all = registry();
  const std::scoped_lock lock{all.mutex};
  std::erase_if(all.entries, [&](const Registry::Entry& entry) { return entry.engine == engine; });
  all.size = all.entries.size();
  delete engine;
}

/// A process can move to another node by changing its environment.
std::string address_of(std::string_view device) {
  std::string address{link::environment(link::kFabricVariable)};
  return address.append(1, '\0')
      .append(link::environment(link::kNodeVariable))
      .append(1, '\0')
      .append(device);
}

struct Poller {
  link::AdaptiveWait wait;
  Instant last_returned;
};
constinit thread_local Poller poller;

}  // namespace

std::shared_ptr<Engine> share_engine(std::string_view device) {
  Registry& all = registry();
  const std::string address = address_of(device);
  std::shared_ptr<Engine> engine;  // Outlives the lock, which its deleter takes.
  const std::scoped_lock lock{all.mutex};
  for (const Registry::Entry& entry : all.entries) {
    if (entry.address != address || entry.engine->has_failed()) continue;
    if ((engine = entry.shared.lock())) return engine;
  }
  engine = {new Engine{std::string{device}}, retire};
  all.entries.push_back({address, engine.get(), engine});
  all.size = all.entries.size();
  return engine;
}

void note_fruitful_poll() { poller.wait.reset(); }

void pause_after_empty_poll(Engine& engine, Instant polled_at) {
  if (polled_at - poller.last_returned > kTightLoop) poller.wait.reset();
  if (!poller.wait.pause(polled_at)) {
    // Asleep on one device, the thread would miss another's packets.
    if (registry().size == 1) {
      engine.sleep_in_poll();
    } else {
      std::this_thread::yield();
    }
    poller.wait.reset();
  }
  poller.last_returned = link::now();
}

}  // namespace ibemu::provider
