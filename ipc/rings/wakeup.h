// How one process wakes another.
//
// A sleeper raises its flag, looks for work once more, and only then sleeps. A waker publishes its
// work and only then takes the flag. With a fence in each, one of the two must see the other.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "os/file_descriptor.h"
#include "wire/time.h"

namespace ibemu::ipc {

/// A word in shared memory by which a thread asks to be woken when it is given work. All zeros is a
/// flag that is down. Any thread of any process may use it, with no lock.
class SleepFlag {
 public:
  /// Raises the flag, and makes the sleeper's fence.
  void raise() {
    word_.store(1, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  void lower() { word_.store(0, std::memory_order_relaxed); }

  /// Makes the waker's fence, and lowers the flag. Returns true if it was up, and then the caller
  /// must wake the sleeper.
  [[nodiscard]] bool take() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return is_up() && word_.exchange(0, std::memory_order_relaxed) != 0;
  }
  /// Makes no fence, so a waker must have made its own.
  bool is_up() const { return word_.load(std::memory_order_relaxed) != 0; }

  // A sleeper that has no descriptor to watch can sleep on the flag itself, as a futex. Only the
  // functions below make system calls.

  /// Several threads can sleep on one flag. Each has a bit, which it may share with others.
  using Sleepers = std::uint32_t;
  /// Waits while the flag is up, at most until `limit`.
  void sleep(Sleepers own_bit, Instant limit);
  /// These end sleep() in one thread, and in all that have one of the bits. The flag must have been
  /// lowered first, or a thread that is just about to sleep would miss the call.
  void wake_one();
  void wake_all(Sleepers sleepers);

 private:
  std::atomic<std::uint32_t> word_;
};

/// One end of a socket pair. It wakes a sleeper that watches descriptors, and it hangs up when the
/// other end's process dies. No call blocks, raises SIGPIPE or is a cancellation point. Any thread
/// may call it without a lock.
class Doorbell {
 public:
  Doorbell() = default;
  explicit Doorbell(os::FileDescriptor socket) : socket_(std::move(socket)) {}

  void ring() const;
  /// Empties the socket of the ring() calls so far. Returns false if the other end is gone.
  [[nodiscard]] bool answer() const;

  int fd() const { return socket_.get(); }

 private:
  os::FileDescriptor socket_;
};

}  // namespace ibemu::ipc
