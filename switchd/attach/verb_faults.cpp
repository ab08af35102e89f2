#include "switchd/attach/verb_faults.h"

namespace ibemu::switchd {
namespace {

using ipc::NodeFault;

static_assert(ipc::NodeFaults::kSlots >= fabric::Faults::kMaxOnNode);

NodeFault::Kind kind_of(fabric::FaultKind kind) {
  using enum fabric::FaultKind;
  if (kind == kVerbError) return NodeFault::Kind::kVerbError;
  if (kind == kQpError) return NodeFault::Kind::kQpError;
  return kind == kCompletionDelay ? NodeFault::Kind::kCompletionDelay
                                  : NodeFault::Kind::kCompletionShuffle;
}

NodeFault entry_of(const fabric::Fault& fault) {
  const fabric::FaultSpec& spec = fault.spec;
  return {.kind = kind_of(spec.kind),
          .id = fault.id,
          .name = ipc::ShortText{spec.name},
          .seed = fault.seed,
          .odds = spec.odds,
          .delay = spec.delay,
          .verb = spec.verb,
          .error = spec.error,
          .qp = spec.qp};
}

/// A kQpError has ended at once, but stays for as long as it can, for processes that are slow to
/// look.
NodeFault& free_slot(ipc::NodeFaults& list) {
  return *std::ranges::min_element(list.slots, {}, [](const NodeFault& slot) {
    return std::tuple{slot.kind != NodeFault::Kind::kNone && slot.kind != NodeFault::Kind::kQpError,
                      slot.id};
  });
}

}  // namespace

void VerbFaults::change(DeviceId adapter, Processes processes, const fabric::Fault& fault,
                        bool in_force) {
  if (!in_force && fault.spec.is_momentary()) return;
  for (Process* process : processes) collect_firings(*process);
  ipc::NodeFaults& list = lists_[adapter];
  if (in_force) {
    free_slot(list) = entry_of(fault);
  } else {
    std::ranges::find(list.slots, fault.id, &NodeFault::id)->kind = NodeFault::Kind::kNone;
  }
  for (Process* process : processes) process->publish(list);
}

void VerbFaults::publish(Process& process) const {
  const auto list = lists_.find(process.adapter());
  process.publish(list != lists_.end() ? list->second : ipc::NodeFaults{});
}

void VerbFaults::collect_firings(Process& process) {
  const auto list = lists_.find(process.adapter());
  if (list == lists_.end()) return;
  for (std::size_t slot = 0; slot < ipc::NodeFaults::kSlots; ++slot) {
    const std::uint64_t count = process.shared().counters.faults_fired[slot].exchange(0);
    if (count != 0) firings_[list->second.slots[slot].id] += count;
  }
}

void VerbFaults::pass_firings_to(fabric::Faults& faults) {
  for (const auto& [id, count] : std::exchange(firings_, {})) faults.count_firings(id, count);
}

}  // namespace ibemu::switchd
