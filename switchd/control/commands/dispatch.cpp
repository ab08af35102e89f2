#include <array>

#include "os/clock.h"
#include "switchd/control/commands/commands.h"
#include "switchd/daemon.h"
#include "switchd/sites/site.h"
#include "topology/text.h"

namespace ibemu::switchd::commands {
namespace {

/// Packets on lanes are counted only for whoever asks.
enum class Needs : std::uint8_t { kNothing, kCounters };

struct Command {
  std::string_view name;
  void (*run)(Request&);
  Merge* merge = nullptr;  ///< If every site has a share in it.
  Needs needs = Needs::kNothing;
};

constexpr auto kCommands = std::to_array<Command>({
    {"status", status, merge_status, Needs::kCounters},
    {"traffic", traffic, merge_traffic, Needs::kCounters},
    {"wiring", wiring},
    {"ports", ports, merge_ports, Needs::kCounters},
    {"queue_pairs", queue_pairs, merge_queue_pairs},
    {"credits", credits, merge_credits},
    {"forwarding_table", forwarding_table, merge_forwarding_table},
    {"route", route, merge_route},
    {"timeline", timeline, merge_timeline},
    {"join", join},
    {"leave", leave},
    {"down", down},
    {"fault_add", fault_add, merge_fault_add, Needs::kCounters},
    {"fault_list", fault_list, merge_fault_list},
    {"fault_remove", fault_remove, merge_fault_remove},
    {"fault_clear", fault_clear, merge_fault_clear},
    {"why", why, merge_why},
    {"watch", watch},
    {"take_held_back", take_held_back},
    {"note_rank", note_rank},
    {"capture", capture},
    {"sysfs", sysfs, nullptr, Needs::kCounters},
    {"open", open},
    {"pass", pass},
    {"attach", attach},
    {"claim_qpn_block", claim_qpn_block},
    {"attach_multicast", attach_multicast},
    {"detach_multicast", detach_multicast},
    {"open_xrc_domain", open_xrc_domain},
    {"close_xrc_domain", close_xrc_domain},
});

const Command& find_command(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Command& command : kCommands) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  throw os::Error(ENOSYS, "unknown command " + quote(name) + "; " + suggest(name, names));
}

void run_here(Request& request, const Command& command) {
  if (command.needs == Needs::kCounters) request.daemon().bypasses().settle();
  command.run(request);
}

void run_everywhere(Request& request, const Command& command, sites::Site& site) {
  Daemon& daemon = request.daemon();
  std::shared_ptr<const sites::Query>& poll = request.connection().poll;
  if (!poll) poll = site.queries().ask(sites::Topic::kCommand, request.body());
  if (!(poll->is_complete && daemon.forwarder().has_explained_all()) &&
      request.waited() < kPatienceWithSites)
    return;
  ipc::Json answers = std::exchange(poll, nullptr)->answers;
  const ipc::Json own = answers[site.name()] = answer(daemon, request.body());
  request.reply(command.merge(request, own, answers));
}

}  // namespace

void dispatch(Request& request) {
  const Command& command = find_command(request.text("command"));
  sites::Site* site = request.daemon().site();
  if (site != nullptr && command.merge != nullptr) return run_everywhere(request, command, *site);
  run_here(request, command);
}

ipc::Json answer(Daemon& daemon, const ipc::Json& question) try {
  Request request{daemon, question};
  const Command& command = find_command(request.text("command"));
  if (command.merge == nullptr)
    throw os::Error(EPERM, "that command is not for other sites to give");
  run_here(request, command);
  return request.take_reply();
} catch (const std::exception& failure) {
  return ipc::Json::parse(ipc::failure_line(failure));
}

}  // namespace ibemu::switchd::commands
