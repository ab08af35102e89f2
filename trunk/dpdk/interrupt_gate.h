#pragma once

#include <atomic>
#include <memory>

namespace ibemu::trunk {

/// Makes DPDK's interrupt thread take turns with the thread that polls.
///
/// When a memif's peer dies, the driver unmaps the rings on the interrupt thread, with no regard
/// for a burst that is using them. So that thread is kept waiting inside an alarm's callback, and
/// let out now and then for one round of its work. Memif ports are touched only while it waits.
class InterruptGate {
 public:
  /// The process's one gate, which is there while somebody holds it.
  static std::shared_ptr<InterruptGate> share();

  InterruptGate();
  InterruptGate(const InterruptGate&) = delete;
  ~InterruptGate();

  /// Only open() makes this false.
  bool is_shut() const { return state_ == State::kShut; }
  void wait_until_shut() const { state_.wait(State::kOpen); }
  /// The gate shuts again by itself, in some tens of microseconds.
  void open();

 private:
  enum class State : int { kOpen, kShut, kLeaving };

  int set_alarm();
  static void hold(void* gate);

  std::atomic<State> state_ = State::kOpen;
};

}  // namespace ibemu::trunk
