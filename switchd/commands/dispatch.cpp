#include <array>

#include "fabric/topology/text.h"
#include "switchd/commands/commands.h"

namespace ibemu::switchd::commands {
namespace {

struct Command {
  std::string_view name;
  void (*run)(Request&);
};

constexpr auto kCommands = std::to_array<Command>({
    {"status", status},
    {"traffic", traffic},
    {"join", join},
    {"leave", leave},
    {"down", down},
    {"fault_add", fault_add},
    {"fault_list", fault_list},
    {"fault_remove", fault_remove},
    {"fault_clear", fault_clear},
    {"why", why},
    {"watch", watch},
    {"capture", capture},
    {"sysfs", sysfs},
    {"open", open},
    {"attach", attach},
    {"claim_qpn_block", claim_qpn_block},
    {"is_paused", is_paused},
    {"attach_multicast", attach_multicast},
    {"detach_multicast", detach_multicast},
    {"open_xrc_domain", open_xrc_domain},
    {"close_xrc_domain", close_xrc_domain},
});

}  // namespace

void dispatch(Request& request) {
  const std::string name = request.text("command");
  std::vector<std::string_view> names;
  for (const Command& command : kCommands) {
    if (command.name == name) return command.run(request);
    names.push_back(command.name);
  }
  throw link::Error(ENOSYS,
                    "unknown command " + fabric::quote(name) + "; " + fabric::suggest(name, names));
}

}  // namespace ibemu::switchd::commands
