#include <nlohmann/json.hpp>

#include "fabric/topology/text.h"
#include "switchd/commands/commands.h"
#include "switchd/daemon.h"
#include "switchd/umad_file.h"

namespace ibemu::switchd::commands {
namespace {

struct DeviceKind {
  std::string_view prefix;
  OpenDeviceFile* open;
};

/// The files of /dev/infiniband that the daemon serves. Each is also listed by sysfs.cpp, and has
/// an entry in provider/shim/devices.cpp.
const std::initializer_list<DeviceKind> kDeviceKinds = {
    {"umad", open_umad},
    {"issm", open_issm},
    {"rdma_cm", rdma_cm::open},
};

}  // namespace

void sysfs(Request& request) {
  Sysfs& files = request.daemon().sysfs();
  const std::string root = files.root_of(request.node());
  if (request.flag("counters"))
    files.counters().watch(request.daemon().fabric().topology().nodes[request.node()]);
  request.reply({{"directory", root}});
}

void open(Request& request) {
  const std::string name = request.text("file");
  for (const DeviceKind& kind : kDeviceKinds) {
    if (!name.starts_with(kind.prefix)) continue;
    link::FileDescriptor file = request.daemon().device_files().open(request, name, *kind.open);
    if (file) request.reply_with(std::move(file));
    return;
  }
  throw link::Error(ENOENT, "there is no device file " + fabric::quote(name));
}

}  // namespace ibemu::switchd::commands
