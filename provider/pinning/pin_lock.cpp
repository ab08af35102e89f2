#include "provider/pinning/pin_lock.h"

#include <atomic>
#include <csignal>
#include <ctime>

#include "provider/pinning/pin_table.h"

namespace ibemu::pinning {
namespace {

/// Most holders only look up one range, which takes less time than this many tries.
constexpr int kTriesBeforeSleep = 1000;

/// The id of the process whose thread holds the lock, or 0.
std::atomic<long> holding_process;

void release_lock() { holding_process.store(0, std::memory_order_release); }

}  // namespace

PinLock::PinLock() {
  const std::uint64_t all_signals = UINT64_MAX;
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &all_signals, &old_signal_mask_, sizeof all_signals);
  acquire();
}

PinLock::~PinLock() {
  release_lock();
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &old_signal_mask_, 0, sizeof old_signal_mask_);
}

void PinLock::acquire() const {
  for (int tries = 0;; tries = std::min(tries + 1, kTriesBeforeSleep)) {
    long holder = holding_process.load(std::memory_order_relaxed);
    if (holder != process_ && holding_process.compare_exchange_strong(holder, process_)) {
      // A thread of the parent may have been halfway through a change at the fork.
      if (holder != 0 || pin_table.has_change_begun_outside(process_)) pin_table.forget_all();
      return;
    }
    if (tries == kTriesBeforeSleep) sleep_briefly();
  }
}

long PinLock::make_unlocked(const SystemCall& call) const {
  release_lock();
  const long result = call.make();
  acquire();
  return result;
}

void PinLock::give_way() const {
  release_lock();
  sleep_briefly();
  acquire();
}

void sleep_briefly() {
  const timespec duration{.tv_nsec = 20'000};
  system_call(SYS_nanosleep, &duration, 0);
}

}  // namespace ibemu::pinning
