#include "provider/engine/poll_wait.h"

#include <thread>

#include "link/adaptive_wait.h"
#include "link/clock.h"
#include "link/fabric_directory.h"
#include "provider/engine/engines.h"

namespace ibemu::provider {
namespace {

using namespace std::chrono_literals;

/// A thread that takes longer than this between polls has other work, and is not held up at all.
constexpr Duration kMaxGapToYield = 10us;
/// A sleep costs such work far more than a yield does, so it needs a long run of shorter gaps.
constexpr Duration kMaxGapToSleep = 2us;
constexpr unsigned kPollsBeforeSleep = 64;

struct Poller {
  constexpr Poller() noexcept = default;

  link::AdaptiveWait wait;
  Instant last_returned;
  unsigned tight_polls = 0;
};
constinit thread_local Poller poller;

bool may_sleep() {
  // Asleep on one device, the thread would miss another's packets.
  return engine_count() == 1 && link::environment("IBEMU_POLL_SLEEP") != "0";
}

}  // namespace

void note_fruitful_poll() {
  poller.wait.reset();
  poller.tight_polls = 0;
}

bool pause_after_empty_poll(Engine& engine, Instant polled_at) {
  const Duration gap = polled_at - poller.last_returned;
  if (gap > link::at_pace(kMaxGapToYield)) poller.wait.reset();
  poller.tight_polls = gap > link::at_pace(kMaxGapToSleep) ? 0 : poller.tight_polls + 1;

  if (poller.wait.pause(polled_at)) {
    poller.last_returned = std::max(polled_at, poller.wait.last_resumed());
    return poller.last_returned != polled_at;
  }
  poller.wait.reset();
  const bool sleeps = poller.tight_polls >= kPollsBeforeSleep;
  if (sleeps) {
    poller.tight_polls = 0;
    may_sleep() ? engine.sleep_in_poll() : std::this_thread::yield();
  }
  poller.last_returned = link::now();
  return sleeps;
}

}  // namespace ibemu::provider
