#include <cstdlib>

#include "cli/commands/commands.h"
#include "cli/render/faults.h"
#include "cli/render/text.h"
#include "cli/terminal/output.h"
#include "ipc/control/control_client.h"
#include "ipc/control/messages/faults.h"

namespace ibemu::cli {
namespace {

ipc::ControlClient daemon_of(const FabricChoice& fabric) {
  return ipc::ControlClient{ipc::FabricDirectory{fabric.name}};
}

}  // namespace

int fault_add(const FabricChoice& fabric, const ipc::FaultAddRequest& fault) {
  print_text(printable(daemon_of(fabric).call(fault).fault.name) + '\n');
  return EXIT_SUCCESS;
}

int fault_list(const FabricChoice& fabric, bool json) {
  const ipc::FaultListReply reply = daemon_of(fabric).call(ipc::FaultListRequest{});
  warn_of_missing_sites(reply.sites);
  json ? print_json(encode(reply)) : print_text(render_faults(reply.faults, output_width()));
  return EXIT_SUCCESS;
}

int fault_remove(const FabricChoice& fabric, const std::string& name) {
  daemon_of(fabric).call(ipc::FaultRemoveRequest{name});
  return EXIT_SUCCESS;
}

int fault_clear(const FabricChoice& fabric) {
  warn_of_missing_sites(daemon_of(fabric).call(ipc::FaultClearRequest{}).sites);
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
