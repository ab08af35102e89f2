#include "switchd/reports/timeline.h"

namespace ibemu::switchd {

void Timeline::add(const fabric::Fault& fault, bool in_force) {
  const fabric::FaultSpec& spec = fault.spec;
  if (!in_force && spec.is_momentary()) return;
  record(FaultChange{spec.name, spec.kind, spec.target, in_force});
}

void Timeline::record(Details details) {
  if (events_.size() == kCapacity) events_.pop_front();
  events_.push_back({++last_id_, std::chrono::system_clock::now(), std::move(details)});
}

}  // namespace ibemu::switchd
