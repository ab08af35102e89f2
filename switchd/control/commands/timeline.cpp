#include <nlohmann/json.hpp>

#include "switchd/control/commands/commands.h"
#include "switchd/control/commands/format.h"
#include "switchd/daemon.h"

namespace ibemu::switchd::commands {
namespace {

using ipc::Json;
using Outcome = fabric::SweepReport::Outcome;

Json describe(const Timeline::FaultChange& turn) {
  const std::string_view kind = row_of(turn.kind).name;
  return {{"kind", "fault"},
          {"name", turn.name},
          {"fault_kind", kind},
          {"target", turn.target},
          {"in_force", turn.in_force},
          {"message", fmt::format("{} at {} {} (fault '{}')", kind, turn.target,
                                  turn.in_force ? "is in force" : "is lifted", turn.name)}};
}

std::string counted(std::size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string result_of(const fabric::SweepReport& sweep) {
  if (sweep.outcome == Outcome::kLeftToAnother) return "left the subnet to another manager";
  const std::string change =
      sweep.rerouted_switches == 0
          ? "changed no route"
          : "wrote " + counted(sweep.rerouted_switches, "forwarding table", "forwarding tables");
  return sweep.outcome == Outcome::kIncomplete ? change + ", but some SMPs failed" : change;
}

Json describe(const fabric::SweepReport& sweep) {
  constexpr std::array kOutcomes{"configured", "incomplete", "left_to_another"};
  return {{"kind", "sweep"},
          {"outcome", kOutcomes.at(static_cast<std::size_t>(sweep.outcome))},
          {"smps", sweep.smps},
          {"switches", sweep.switches},
          {"adapters", sweep.adapters},
          {"rerouted_switches", sweep.rerouted_switches},
          {"message", fmt::format("the subnet manager found {} and {}, and {} ({})",
                                  counted(sweep.switches, "switch", "switches"),
                                  counted(sweep.adapters, "adapter", "adapters"), result_of(sweep),
                                  counted(sweep.smps, "SMP", "SMPs"))}};
}

}  // namespace

void timeline(Request& request) {
  Json events = Json::array();
  for (const Timeline::Event& event : request.daemon().timeline().events()) {
    Json entry = std::visit([](const auto& what) { return describe(what); }, event.details);
    entry.update({{"id", event.id}, {"time", in_seconds(event.time.time_since_epoch())}});
    events.push_back(std::move(entry));
  }
  request.reply({{"events", std::move(events)}});
}

}  // namespace ibemu::switchd::commands
