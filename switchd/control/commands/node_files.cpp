#include <nlohmann/json.hpp>

#include "switchd/control/commands/commands.h"
#include "switchd/daemon.h"
#include "switchd/kernel/umad/umad_file.h"
#include "topology/text.h"

namespace ibemu::switchd::commands {

void sysfs(Request& request) {
  Sysfs& files = request.daemon().sysfs();
  const std::string root = files.root_of(request.node());
  if (request.flag("counters"))
    files.counters().watch(request.daemon().fabric().topology().nodes[request.node()]);
  request.reply({{"directory", root}});
}

void open(Request& request) {
  os::FileDescriptor file = request.daemon().device_files().open(
      {request.text("file"), request.node(), request.program(), request.flag("nonblocking")},
      request.claim());
  if (file) request.reply_with(std::move(file));
}

}  // namespace ibemu::switchd::commands
