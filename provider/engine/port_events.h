#pragma once

#include <infiniband/verbs.h>

#include <vector>

#include "ipc/attachment/attachment.h"

namespace ibemu::provider {

/// The asynchronous events by which a program learns of a change to a port, in order.
inline std::vector<ibv_event_type> port_events(const ipc::PortStatus& before,
                                               const ipc::PortStatus& after) {
  const PortAttributes& old = before.attributes;
  const PortAttributes& now = after.attributes;
  const bool had_outage = after.outages != before.outages;
  const bool was_active = old.state == PortState::kActive;

  std::vector<ibv_event_type> events;
  if (had_outage && was_active) events.push_back(IBV_EVENT_PORT_ERR);
  if (now.lid != old.lid || now.lmc != old.lmc) events.push_back(IBV_EVENT_LID_CHANGE);
  if (now.gid_prefix != old.gid_prefix || now.guids != old.guids) {
    events.push_back(IBV_EVENT_GID_CHANGE);
  }
  if (now.pkeys != old.pkeys) events.push_back(IBV_EVENT_PKEY_CHANGE);
  if (now.sm_lid != old.sm_lid || now.sm_sl != old.sm_sl) events.push_back(IBV_EVENT_SM_CHANGE);
  if (now.client_reregistrations != old.client_reregistrations) {
    events.push_back(IBV_EVENT_CLIENT_REREGISTER);
  }
  if (now.state == PortState::kActive && (had_outage || !was_active)) {
    events.push_back(IBV_EVENT_PORT_ACTIVE);
  }
  return events;
}

}  // namespace ibemu::provider
