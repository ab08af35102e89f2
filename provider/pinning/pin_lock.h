#pragma once

#include <cstdint>

#include "provider/pinning/system_call.h"

namespace ibemu::pinning {

/// Holds the process's one lock for its pins until the end of the scope. That lock may be taken
/// inside malloc() and in a signal handler, because its holder has signals blocked, allocates
/// nothing and takes no other lock.
///
/// fork() cannot hold it: fork() goes on to take malloc's locks, whose holders may be waiting for
/// this one. A child that finds it held by a thread of its parent takes it over instead.
class PinLock {
 public:
  PinLock();
  PinLock(const PinLock&) = delete;
  ~PinLock();

  /// Lets other threads have the lock for a moment.
  void give_way() const;
  /// Makes a call without the lock. The kernel may hold the call until another thread has read of
  /// it from a userfaultfd, and that thread may be deregistering memory.
  long make_unlocked(const SystemCall& call) const;

  /// Returns the id of the calling process, by which a forked child tells that it is one.
  long process() const { return process_; }

 private:
  void acquire() const;

  const long process_ = system_call(SYS_getpid);
  std::uint64_t old_signal_mask_ = 0;
};

/// Sleeps for about as long as another thread takes to be scheduled.
void sleep_briefly();

}  // namespace ibemu::pinning
