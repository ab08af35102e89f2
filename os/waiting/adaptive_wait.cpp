#include "os/waiting/adaptive_wait.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "os/clock.h"

namespace ibemu::os {
namespace {

using namespace std::chrono_literals;

/// Returns how many times longer than usual a trivial system call takes.
int slowness() {
  constexpr Duration kUsualCall = 100ns;
  constexpr Duration kSlowestRealCall = 800ns;
  constexpr int kMostSlowness = 32;
  Duration quickest = Duration::max();
  for (int tries = 0; tries < 16; ++tries) {
    const Instant start = now();
    syscall(SYS_getppid);
    quickest = std::min(quickest, now() - start);
  }
  if (quickest < kSlowestRealCall) return 1;
  return static_cast<int>(std::min<Duration::rep>(quickest / kUsualCall, kMostSlowness));
}

}  // namespace

Pace measured_pace() {
  static const Pace kPace{slowness()};
  return kPace;
}

Instant yield_core() {
  sched_yield();
  return now();
}

bool AdaptiveWait::pause(Instant now) {
  const IdlePolicy::Action action = policy_.after_idle_pass(now);
  if (action == IdlePolicy::Action::kYield) policy_.note_yield(now, yield_core());
  return action != IdlePolicy::Action::kSleep;
}

void ask_for_short_time_slices() {
  struct {  // The kernel's struct sched_attr, which glibc declares only from 2.41 on.
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace ibemu::os
