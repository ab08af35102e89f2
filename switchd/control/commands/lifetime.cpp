#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "switchd/control/commands/commands.h"
#include "switchd/daemon.h"

namespace ibemu::switchd::commands {
namespace {

/// A port that the subnet manager cannot reach must not keep a program from starting for ever.
constexpr Duration kActivationLimit = std::chrono::seconds{10};

bool is_being_activated(Daemon& daemon, const NodeSpec& node) {
  const fabric::Fabric& fabric = daemon.fabric();
  // A site may be idle because it waits for another.
  if (!fabric.deadline() && daemon.site() == nullptr) return false;
  for (const DeviceId device : node.adapters) {
    for (std::uint8_t port = 1; port <= usable_ports(fabric.topology().devices[device]); ++port) {
      const PortState state = fabric.attributes({device, port}).state;
      if (state == PortState::kInit || state == PortState::kArmed) return true;
    }
  }
  return false;
}

/// Leaves the socket for the kernel to close, so that its hang-up says that the daemon has tidied
/// up and let go of its lock.
void hang_up_last(Request& request) {
  fcntl(request.connection().socket().fd(), F_DUPFD_CLOEXEC, 0);
}

}  // namespace

void join(Request& request) {
  Daemon& daemon = request.daemon();
  const auto& nodes = daemon.fabric().topology().nodes;
  const std::size_t named = request.node();  // This also refuses a topology that has no node.
  const std::size_t index =
      request.has("rank") ? request.local(request.number("rank") % nodes.size()) : named;
  const NodeSpec& node = nodes[index];
  if (!daemon.forwarder().has_settled()) return;
  if (daemon.settings().subnet_manager && request.waited() < kActivationLimit &&
      is_being_activated(daemon, node)) {
    return;
  }
  daemon.forwarder().start_scenario();
  if (request.has("network")) daemon.rdma_cm().add_network(index, request.text("network"));
  request.reply({{"node", node.name}, {"warnings", daemon.warnings().latest()}});
}

void leave(Request& request) {
  Daemon& daemon = request.daemon();
  if (!daemon.forwarder().has_explained_all() && request.waited() < kPatienceWithSites) return;
  const bool stopping = daemon.would_end_without(1);
  if (stopping) {
    hang_up_last(request);
    daemon.stop();
  }
  request.reply({{"stopping", stopping}, {"warnings", daemon.warnings().latest()}});
}

void down(Request& request) {
  hang_up_last(request);
  request.daemon().shut_down();
  request.reply();
}

void pass(Request& request) {
  request.reply(ipc::Json::object(), request.daemon().control().issue_pass(request.claim()));
}

}  // namespace ibemu::switchd::commands
