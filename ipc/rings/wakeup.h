// How one process wakes another.
//
// A sleeper raises its flag, looks for work once more, and only then sleeps. A waker publishes its
// work and only then takes the flag. With a fence in each, one of the two must see the other.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/file_descriptor.h"
#include "wire/time.h"

namespace ibemu::ipc {

/// In shared memory: "wake me if you give me work".
class SleepFlag {
 public:
  void raise() {
    word_.store(1, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  void lower() { word_.store(0, std::memory_order_relaxed); }

  /// Lowers the flag. Returns true if it was up, and then the caller must wake the sleeper.
  [[nodiscard]] bool take() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return is_up() && word_.exchange(0, std::memory_order_relaxed) != 0;
  }
  /// For a waker that has made the fence itself.
  bool is_up() const { return word_.load(std::memory_order_relaxed) != 0; }

  /// Several threads can sleep on one flag. Each has a bit, which it may share with others.
  using Sleepers = std::uint32_t;
  /// For a sleeper with no descriptor to watch: waits while the flag is up, at most until `limit`.
  void sleep(Sleepers own_bit, Instant limit);
  /// Ends sleep() in one thread. Returns false if the flag was not up.
  bool wake();
  /// Ends sleep() in the threads that have one of these bits.
  void wake(Sleepers sleepers);

 private:
  std::atomic<std::uint32_t> word_;
};

/// One end of a socket pair. It wakes a sleeper that watches descriptors, and it hangs up when the
/// other end's process dies. No call blocks, raises SIGPIPE or is a cancellation point.
class Doorbell {
 public:
  Doorbell() = default;
  explicit Doorbell(os::FileDescriptor socket) : socket_(std::move(socket)) {}

  void ring() const;
  /// Takes the rings so far. Returns false if the other end is gone.
  [[nodiscard]] bool answer() const;

  int fd() const { return socket_.get(); }

 private:
  os::FileDescriptor socket_;
};

}  // namespace ibemu::ipc
