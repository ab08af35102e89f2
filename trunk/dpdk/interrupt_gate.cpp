#include "trunk/dpdk/interrupt_gate.h"

#include <rte_alarm.h>

#include "trunk/dpdk/eal.h"

namespace ibemu::trunk {

std::shared_ptr<InterruptGate> InterruptGate::share() {
  static std::weak_ptr<InterruptGate> current;
  auto gate = current.lock();
  if (!gate) current = gate = std::make_shared<InterruptGate>();
  return gate;
}

InterruptGate::InterruptGate() { checked_dpdk(set_alarm(), "cannot set an alarm"); }

InterruptGate::~InterruptGate() {
  wait_until_shut();
  state_ = State::kLeaving;
  state_.notify_all();
  rte_eal_alarm_cancel(hold, this);  // It waits for the callback to return.
}

void InterruptGate::open() {
  if (!is_shut()) return;
  state_ = State::kOpen;
  state_.notify_all();
}

int InterruptGate::set_alarm() {
  // An alarm that is due at once would run before the thread has looked at its descriptors.
  constexpr std::uint64_t kRoundMicroseconds = 20;
  return rte_eal_alarm_set(kRoundMicroseconds, hold, this);
}

void InterruptGate::hold(void* gate) {
  auto& self = *static_cast<InterruptGate*>(gate);
  // If no alarm can be set to bring the thread back, it has to stay here.
  do {
    self.state_ = State::kShut;
    self.state_.notify_all();
    self.state_.wait(State::kShut);
  } while (self.state_ == State::kOpen && self.set_alarm() < 0);
}

}  // namespace ibemu::trunk
