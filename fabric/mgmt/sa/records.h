// The administrator's answers that follow from the subnet alone.
#pragma once

#include "fabric/mgmt/sa/query.h"
#include "fabric/mgmt/sm/subnet.h"

namespace ibemu::fabric::sa {

/// Nodes, ports, links, switches, tables and managers. Fails the query if it is for none of these.
void find_hardware_records(const sm::Subnet& subnet, const wire::SmInfo& own, Query& query);

void find_paths(const sm::Subnet& subnet, Query& query);

/// What a port's own link can carry.
Limits limits_of(const sm::Port& port);

/// Null if the GID is no port's of this subnet.
const sm::Port* find_port(const sm::Subnet& subnet, const Gid& gid);

}  // namespace ibemu::fabric::sa
