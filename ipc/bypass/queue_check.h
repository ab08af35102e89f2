// How a requester tells a lost packet from one that only waits in ibemu's own queues.
//
// Hardware answers within microseconds, whatever its programs do. Here a request and its answer
// wait wherever a process is busy or stopped, for any length of time. So when an acknowledgement is
// overdue, the process writes an Incident of kind kQueueCheck into its journal. The daemon follows
// the way to the peer and back, and waits at each queue until all that it held has left. Then it
// sends the notice kQueuesChecked, behind those packets. Only what was sent before the check began,
// and has still had no answer, counts as lost.
#pragma once

#include "ipc/control/adapter_client.h"
#include "wire/causes/incident.h"
#include "wire/flow.h"

namespace ibemu::ipc {

/// What one check covers. A block of QP numbers belongs to one process, so its QPs share a check.
constexpr Flow checked_flow(const Ends& connection) {
  return {.dest_qp = AdapterClient::block_of(connection.peer_qp),
          .dlid = connection.peer_lid,
          .port = connection.port,
          .sl = connection.sl};
}

}  // namespace ibemu::ipc
