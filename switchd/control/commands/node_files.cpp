#include <nlohmann/json.hpp>

#include "switchd/control/commands/commands.h"
#include "switchd/daemon.h"
#include "switchd/kernel/umad_file.h"
#include "topology/text.h"

namespace ibemu::switchd::commands {
namespace {

struct DeviceFileKind {
  std::string_view prefix;
  OpenDeviceFile* open;
};

/// The files of /dev/infiniband that the daemon serves. Each is also listed by sysfs.cpp, and has
/// an entry in provider/shim/devices.cpp.
const std::initializer_list<DeviceFileKind> kDeviceKinds = {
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
  for (const DeviceFileKind& kind : kDeviceKinds) {
    if (!name.starts_with(kind.prefix)) continue;
    os::FileDescriptor file = request.daemon().device_files().open(request, name, *kind.open);
    if (file) request.reply_with(std::move(file));
    return;
  }
  throw os::Error(ENOENT, "there is no device file " + quote(name));
}

}  // namespace ibemu::switchd::commands
