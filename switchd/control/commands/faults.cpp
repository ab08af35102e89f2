#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "os/clock.h"
#include "switchd/control/commands/commands.h"
#include "switchd/daemon.h"
#include "topology/text.h"

namespace ibemu::switchd::commands {
namespace {

using ipc::Json;

Json describe(const fabric::Fault& fault) {
  constexpr std::array kStates{"waiting", "active", "ended"};
  return {{"name", fault.spec.name},
          {"kind", row_of(fault.spec.kind).name},
          {"target", fault.spec.target},
          {"options", fault.spec.options},
          {"state", kStates.at(static_cast<std::size_t>(fault.state))},
          {"fired", fault.fired}};
}

/// The faults, with their counts up to date.
fabric::Faults& faults_of(const Request& request) {
  request.daemon().adapter_faults().pass_firings_to(request.daemon().fabric().faults());
  return request.daemon().fabric().faults();
}

bool has_qp(const NodeAdapter& adapter, Qpn qp) {
  const Process* owner = adapter.owner_of(qp).process;
  return owner != nullptr &&
         std::ranges::binary_search(owner->queue_pair_table(), qp, {}, &ipc::QpSummary::number);
}

/// A fault that strikes at once, at a QP that is not there, is a typing mistake.
void check_qp(const NodeAdapters& hosts, const fabric::FaultSpec& spec) {
  const bool is_later = spec.after != Duration{} || spec.after_packets != 0;
  if (spec.kind != fabric::FaultKind::kQpError || !spec.qp || is_later) return;
  for (const DeviceId device : spec.devices) {
    const NodeAdapter* adapter = hosts.find(device);
    if (adapter != nullptr && has_qp(*adapter, *spec.qp)) return;
  }
  throw fabric::FaultError(
      fmt::format("no process on {} has QP {:#x}; leave 'qp' out to fail them all", spec.target,
                  spec.qp->value));
}

/// If a misplaced option were ignored, the fault would strike far more than was meant.
void check_arguments(const Request& request) {
  constexpr std::array<std::string_view, 5> kKnown{"version", "command", "kind", "target",
                                                   "options"};
  for (const auto& argument : request.body().items()) {
    if (std::ranges::count(kKnown, argument.key()) != 0) continue;
    throw fabric::FaultError("unknown argument " + quote(argument.key()) +
                             "; a fault's options go inside \"options\"");
  }
}

}  // namespace

void fault_add(Request& request) {
  Daemon& daemon = request.daemon();
  check_arguments(request);
  fabric::FaultSpec spec =
      fabric::parse_fault(daemon.fabric().topology(), request.text("kind"),
                          request.text_or_empty("target"), request.settings("options"));
  if (const DeviceId victim = daemon.fabric().victim_of(spec); !daemon.fabric().is_local(victim)) {
    return request.reply({{"site", daemon.fabric().site_of(victim)}});
  }
  check_qp(daemon.adapters(), spec);
  // What was sent before the request is not the fault's to strike.
  daemon.forwarder().flush();
  const fabric::Fault& fault = faults_of(request).add(os::now(), std::move(spec));
  daemon.forwarder().flush();
  daemon.adapter_faults().pass_firings_to(request.daemon().fabric().faults());
  request.reply({{"fault", describe(fault)}});
}

void fault_list(Request& request) {
  request.daemon().forwarder().flush();
  const fabric::Faults& faults = faults_of(request);
  Json list = Json::array();
  for (const fabric::Fault* fault : faults.list()) list.push_back(describe(*fault));
  request.reply({{"faults", std::move(list)}, {"seed", faults.seed()}});
}

void fault_remove(Request& request) {
  faults_of(request).remove(os::now(), request.text("name"));
  request.daemon().forwarder().flush();
  request.reply();
}

void fault_clear(Request& request) {
  faults_of(request).clear(os::now());
  request.daemon().forwarder().flush();
  request.reply();
}

}  // namespace ibemu::switchd::commands
