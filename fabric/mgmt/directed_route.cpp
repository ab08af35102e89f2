#include "fabric/mgmt/directed_route.h"

namespace ibemu::fabric {
namespace {

using wire::Smp;
using Action = DirectedStep::Action;

Lid lid_at(const wire::Mad& smp, std::size_t offset) {
  return Lid{load_be<std::uint16_t>(smp, offset)};
}

/// Returns the step at the end of the directed part, where a switch may have to pass the SMP on by
/// LID.
DirectedStep finish(Lid onward, bool in_switch) {
  if (onward == kPermissiveLid) return {Action::kConsume};
  return in_switch ? DirectedStep{.action = Action::kSendByLid, .lid = onward} : DirectedStep{};
}

DirectedStep step_outward(wire::Mad& smp, wire::MadHeader& header, bool in_switch,
                          std::optional<std::uint8_t> arrival) {
  const std::uint8_t hop = header.hop_pointer;
  if (hop > header.hop_count)
    return {hop == header.hop_count + 1 ? Action::kConsume : Action::kDiscard};
  if (hop > 0 && arrival) smp[Smp::kReturnPath + hop] = *arrival;

  ++header.hop_pointer;
  if (hop == header.hop_count) return finish(lid_at(smp, Smp::kDrDlid), in_switch);
  if (!in_switch && (arrival || hop > 0)) return {};
  return {Action::kSendByPort, smp[Smp::kInitialPath + header.hop_pointer]};
}

DirectedStep step_back(const wire::Mad& smp, wire::MadHeader& header, bool in_switch,
                       bool arrived) {
  const std::uint8_t hop = header.hop_pointer;
  if (hop == 0) return {Action::kConsume};
  if (hop > header.hop_count + 1) return {};

  --header.hop_pointer;
  if (hop == 1) return finish(lid_at(smp, Smp::kDrSlid), in_switch);
  if (!in_switch && arrived) return {};
  return {Action::kSendByPort, smp[Smp::kReturnPath + header.hop_pointer]};
}

}  // namespace

DirectedStep take_directed_step(wire::Mad& smp, bool in_switch,
                                std::optional<std::uint8_t> arrival) {
  auto header = wire::MadHeader::read(smp);
  if (header.hop_count > Smp::kMaxHops) return {};
  const DirectedStep step = header.returning
                                ? step_back(smp, header, in_switch, arrival.has_value())
                                : step_outward(smp, header, in_switch, arrival);
  header.write(smp);
  return step;
}

bool starts_by_lid(const wire::Mad& smp) {
  const bool returning = wire::MadHeader::read(smp).returning;
  return lid_at(smp, returning ? Smp::kDrDlid : Smp::kDrSlid) != kPermissiveLid;
}

}  // namespace ibemu::fabric
