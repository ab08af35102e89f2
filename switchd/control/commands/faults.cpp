#include "switchd/control/commands/faults.h"

#include <fmt/core.h>
#include <algorithm>

#include "os/clock.h"
#include "topology/text.h"

namespace ibemu::switchd::commands {
namespace {

ipc::FaultStatus::State state_of(const fabric::Fault& fault) {
  using enum ipc::FaultStatus::State;
  if (fault.state == fabric::Fault::State::kWaiting) return kWaiting;
  return fault.state == fabric::Fault::State::kEnded ? kEnded : kActive;
}

ipc::FaultStatus describe_fault(const fabric::Fault& fault) {
  return {.name = fault.spec.name,
          .kind = std::string{row_of(fault.spec.kind).name},
          .target = fault.spec.target,
          .options = fault.spec.options,
          .state = state_of(fault),
          .fired = fault.fired};
}

bool has_qp(const Process* owner, Qpn qp) {
  return owner != nullptr &&
         std::ranges::binary_search(owner->queue_pair_table(), qp, {}, &ipc::QpSummary::number);
}

}  // namespace

fabric::Faults& FaultCommands::counted_faults() {
  adapter_faults_.pass_firings_to(fabric_.faults());
  return fabric_.faults();
}

/// A fault that acts at once, on a QP that is not there, is a typing mistake.
void FaultCommands::check_qp(const fabric::FaultSpec& spec) const {
  const bool is_later = spec.after != Duration{} || spec.after_packets != 0;
  if (spec.kind != fabric::FaultKind::kQpError || !spec.qp || is_later) return;
  for (const DeviceId device : spec.devices) {
    if (has_qp(adapters_.process_with(device, *spec.qp), *spec.qp)) return;
  }
  throw fabric::FaultError(
      fmt::format("no process on {} has QP {:#x}; leave 'qp' out to fail them all", spec.target,
                  spec.qp->value));
}

FaultAddShare FaultCommands::add(const ipc::FaultAddRequest& request) {
  // A fault may wait for a number of packets, which it counts from now.
  bypasses_.collect_counts();
  fabric::FaultSpec spec =
      fabric::parse_fault(fabric_.topology(), request.kind, request.target, request.options);
  if (const DeviceId target = fabric_.target_device_of(spec); !fabric_.is_local(target))
    return {.targets_site = fabric_.site_of(target)};
  check_qp(spec);
  forwarder_.flush();
  const fabric::Fault& fault = counted_faults().add(os::now(), std::move(spec));
  forwarder_.flush();
  adapter_faults_.pass_firings_to(fabric_.faults());
  return {.fault = describe_fault(fault)};
}

ipc::FaultAddReply FaultCommands::merge_add(const Shares<FaultAddShare>& shares) {
  const FaultAddShare& own = shares.own();
  const FaultAddShare* added = own.fault ? &own : shares.of(own.targets_site);
  if (added != nullptr && added->fault) return {*added->fault};
  throw os::Error(EHOSTUNREACH,
                  "the target is at site " + own.targets_site +
                      ", which cannot be reached; if it is only paused, it may yet add the fault");
}

ipc::FaultListReply FaultCommands::list() {
  forwarder_.flush();
  const fabric::Faults& faults = counted_faults();
  ipc::FaultListReply reply{.seed = faults.seed()};
  for (const fabric::Fault* fault : faults.list()) reply.faults.push_back(describe_fault(*fault));
  return reply;
}

ipc::EmptyReply FaultCommands::remove(const ipc::FaultRemoveRequest& request) {
  counted_faults().remove(os::now(), request.name);
  forwarder_.flush();
  return {};
}

ipc::EmptyReply FaultCommands::merge_remove(const ipc::FaultRemoveRequest& request,
                                            const Shares<ipc::EmptyReply>& shares) {
  bool asked_all = true;
  for (const auto& entry : shares.entries()) {
    if (entry.share) return {};
    asked_all &= entry.is_reachable();
  }
  throw os::Error(asked_all ? EINVAL : EHOSTUNREACH,
                  fmt::format("no site {}has a fault {}; see 'ibemu fault list'",
                              asked_all ? "" : "that can be reached ", quote(request.name)));
}

ipc::FaultClearReply FaultCommands::clear() {
  counted_faults().clear(os::now());
  forwarder_.flush();
  return {};
}

}  // namespace ibemu::switchd::commands
