#pragma once

#include <atomic>
#include <memory>

namespace ibemu::trunk {

/// Makes DPDK's interrupt thread take turns with the thread that polls.
///
/// When a memif's peer dies, the driver unmaps the rings on the interrupt thread, even if a burst
/// is using them. So that thread is kept waiting inside an alarm's callback, and released now and
/// then for one round of its work. The gate is *shut* while it waits, and only then may memif ports
/// be used. Only the polling thread calls the public functions.
class InterruptGate {
 public:
  /// Returns the process's one gate, which exists for as long as somebody holds it.
  static std::shared_ptr<InterruptGate> share();

  InterruptGate();
  InterruptGate(const InterruptGate&) = delete;
  ~InterruptGate();

  /// Returns whether the interrupt thread is waiting. Once true, this stays so until open() is
  /// called.
  bool is_shut() const { return state_ == State::kShut; }
  void wait_until_shut() const { state_.wait(State::kOpen); }
  /// Releases the interrupt thread. The gate shuts again by itself, in some tens of microseconds.
  void open();

 private:
  enum class State : int { kOpen, kShut, kLeaving };

  int set_alarm();
  static void hold(void* gate);

  std::atomic<State> state_ = State::kOpen;
};

}  // namespace ibemu::trunk
