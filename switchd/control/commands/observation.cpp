#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "ipc/control/messages/message.h"
#include "os/clock.h"
#include "switchd/control/commands/commands.h"
#include "switchd/daemon.h"
#include "topology/load.h"

namespace ibemu::switchd::commands {
namespace {

using ipc::Json;

Json describe_all(const auto& failures, std::string_view run) {
  Json list = Json::array();
  for (const diagnosis::Failure& failure : failures) {
    if (failure.concerns(run) || failure.kind == diagnosis::Failure::Kind::kCredit)
      list.push_back(Json::parse(ipc::encode(describe(failure)).text()));
  }
  return list;
}

}  // namespace

void why(Request& request) {
  Daemon& daemon = request.daemon();
  const std::string run = request.text_or_empty("run");
  daemon.forwarder().flush();
  Json reply{{"fabric", daemon.directory().label()},
             {"failures", describe_all(daemon.history().failures(), run)},
             {"stuck", describe_all(daemon.correlator().stuck(os::now()), run)}};
  if (!run.empty()) reply["misuses"] = daemon.watchers().misuses(run);
  request.reply(std::move(reply));
}

void watch(Request& request) {
  request.reply_with(
      request.daemon().watchers().add(request.text_or_empty("run"), request.claim()));
}

void take_held_back(Request& request) {
  Daemon& daemon = request.daemon();
  daemon.forwarder().flush();
  request.reply(
      {{"failures", describe_all(daemon.watchers().take_held_back(request.text("run")), "")}});
}

void note_rank(Request& request) {
  const std::uint64_t ranks = request.number("ranks", RankCensus::kMaxRanks);
  const std::uint64_t rank = request.number("rank");
  if (rank >= ranks) throw os::Error(EINVAL, R"("rank" must be below "ranks")");
  const std::size_t node = request.node();
  const auto& nodes = request.daemon().fabric().topology().nodes;
  const bool is_crowded =
      request.daemon().rank_census().add(os::now(), rank, ranks, {node, request.flag("placed")});
  if (!is_crowded || nodes.size() == 1) return request.reply();
  request.reply(
      {{"warning",
        fmt::format("all {0} ranks are on {1}, which they have inherited from their launcher; "
                    "spread them with 'mpiexec -n {0} ibemu run --node auto -- PROGRAM', or put "
                    "'--node {1}' there if they should share it",
                    ranks, nodes[node].name)}});
}

void capture(Request& request) {
  const fabric::Fabric& fabric = request.daemon().fabric();
  std::set<PortId> ports;
  for (const std::string& name : request.texts("ports")) {
    const std::vector<PortId> named = find_ports(fabric.topology(), name);
    for (const PortId port : named) {
      const std::optional<PortId> peer = fabric.peer(port);
      if (named.size() != 1 || !peer || !fabric.is_local(peer->device))
        require_local(fabric, port.device);
      ports.insert(port);
    }
  }
  request.reply_with(request.daemon().captures().add_stream(ports));
}

}  // namespace ibemu::switchd::commands
