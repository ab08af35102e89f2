#include "ipc/control/node_files.h"

#include "ipc/control/control_client.h"
#include "ipc/control/identity.h"
#include "ipc/control/messages/library.h"
#include "os/no_cancellation.h"

namespace ibemu::ipc {

std::string request_node_root(bool counters) {
  const os::NoCancellation uncancellable;
  ControlClient daemon{FabricDirectory{}};
  return daemon.call(SysfsRequest{.node = own_node(), .wants_counters = counters}).directory;
}

os::FileDescriptor request_device_file(std::string_view name, bool nonblocking) {
  const os::NoCancellation uncancellable;
  ControlClient daemon{FabricDirectory{}};
  return daemon.fetch(OpenRequest{.file = std::string{name},
                                  .node = own_node(),
                                  .is_nonblocking = nonblocking,
                                  .program = own_program()});
}

}  // namespace ibemu::ipc
