#include <cstdlib>

#include "cli/commands/commands.h"
#include "cli/render/status.h"
#include "cli/terminal/output.h"
#include "ipc/control/control_client.h"
#include "ipc/control/messages/devices.h"
#include "ipc/control/messages/status.h"

namespace ibemu::cli {
namespace {

/// The two lists appear beside the status's own fields, under the names that their replies use.
ipc::JsonValue json_of(const StatusPage& page) {
  ipc::JsonValue json = encode(page.status);
  if (page.queue_pairs) json.merge(encode(ipc::QueuePairsReply{.processes = *page.queue_pairs}));
  if (page.credits) json.merge(encode(ipc::CreditsReply{.lanes = *page.credits}));
  return json;
}

}  // namespace

int status(const FabricChoice& fabric, const StatusOptions& options, bool json) {
  ipc::ControlClient daemon{ipc::FabricDirectory{fabric.name}};
  StatusPage page{.status = daemon.call(ipc::StatusRequest{})};
  warn_of_missing_sites(page.status.sites);
  if (options.queue_pairs) page.queue_pairs = daemon.call(ipc::QueuePairsRequest{}).processes;
  if (options.credits) page.credits = daemon.call(ipc::CreditsRequest{}).lanes;
  json ? print_json(json_of(page)) : print_text(render_status(page, output_width()));
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
