#include "provider/engine/poll_wait.h"

#include <atomic>
#include <limits>
#include <thread>

#include "os/clock.h"
#include "os/waiting/poll_policy.h"
#include "provider/engine/engines.h"

namespace ibemu::provider {
namespace {

struct Poller {
  constexpr Poller() noexcept = default;

  os::PollPolicy policy;
  std::uint64_t waits = 0;
  ipc::SleepFlag::Sleepers bit = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Poller poller;
constinit std::atomic<const Poller*> last_to_wait = nullptr;

}  // namespace

ipc::SleepFlag::Sleepers pollers_bit() {
  static constinit std::atomic<unsigned> pollers = 0;
  if (poller.bit == 0)
    poller.bit = 1U << pollers++ % std::numeric_limits<ipc::SleepFlag::Sleepers>::digits;
  return poller.bit;
}

bool EmptyPollMark::mark() {
  const bool was_marked = thread_ == &poller && waits_ == poller.waits;
  thread_ = &poller;
  waits_ = poller.waits;
  return was_marked;
}

void note_fruitful_poll() { poller.policy.note_traffic(); }

bool pause_after_empty_poll(Engine& engine, Instant polled_at, bool is_repeat) {
  using Wait = os::PollPolicy::Wait;
  const Wait wait = poller.policy.after_empty_poll(polled_at, is_repeat);
  if (wait == Wait::kNone) return false;
  // Asleep on one device, the thread would miss another's packets.
  if (wait == Wait::kSleep && engine_count() == 1) {
    engine.sleep_in_poll(pollers_bit(), polled_at + poller.policy.sleep_limit());
  } else {
    std::this_thread::yield();
  }
  const Poller* const last = last_to_wait.exchange(&poller, std::memory_order_relaxed);
  poller.policy.note_waited(wait, os::now(), last != nullptr && last != &poller);
  ++poller.waits;
  return true;
}

}  // namespace ibemu::provider
