#include "os/waiting/adaptive_wait.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "os/clock.h"

namespace ibemu::os {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSpinTime = 2us;
constexpr Duration kYieldTime = 200us;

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

Duration at_pace(Duration time) {
  static const int kSlowness = slowness();
  return time * kSlowness;
}

bool AdaptiveWait::pause(Instant now) {
  if (!idle_since_) idle_since_ = now;
  const Duration idle = now - *idle_since_;
  if (core_.is_hogged(now)) return idle < at_pace(kSpinTime);
  if (idle >= at_pace(kYieldTime)) return false;
  if (idle >= at_pace(kSpinTime) || core_.is_shared()) yield(now);
  return true;
}

void AdaptiveWait::yield(Instant now) {
  sched_yield();
  core_.note_yield(now, os::now());
}

void ask_for_short_turns() {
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
