// The control protocol's commands. To add one, write its file, declare it here, list it in
// dispatch.cpp and describe it in docs/control-protocol.md.
//
// A command replies, or throws to refuse. If it does neither it is called again shortly, and that
// is how it waits.
#pragma once

#include "switchd/control/request.h"

namespace ibemu::switchd::commands {

/// How long a request waits for other sites, whatever their trunks' timeout.
inline constexpr Duration kPatienceWithSites = std::chrono::seconds{5};

/// Calls the command that the request names.
void dispatch(Request& request);
/// Carries out this site's share of a request that another has passed on. A refusal is an answer
/// too.
ipc::Json answer(Daemon& daemon, const ipc::Json& question);

// merge.cpp has, for each command that concerns all sites, how their answers become one reply. The
// answers are by site, and `own` is among them.
using Merge = ipc::Json(const Request& request, const ipc::Json& own, const ipc::Json& answers);
Merge merge_status, merge_traffic, merge_why, merge_fault_add, merge_fault_list, merge_fault_remove,
    merge_fault_clear, merge_ports, merge_queue_pairs, merge_credits, merge_forwarding_table,
    merge_timeline;
/// A site's answer, unless it is a refusal, which is thrown.
ipc::Json accepted(ipc::Json answer);

// lifetime.cpp
void join(Request& request);
void leave(Request& request);
void down(Request& request);
void pass(Request& request);

// status.cpp
void status(Request& request);
void traffic(Request& request);
/// An adapter's drops include those of its processes.
fabric::PortCounters counters_of(Daemon& daemon, PortId port);

// wiring.cpp
void wiring(Request& request);
void ports(Request& request);

// devices.cpp
void queue_pairs(Request& request);
void credits(Request& request);
void forwarding_table(Request& request);

// route.cpp
void route(Request& request);
Merge merge_route;

// timeline.cpp
void timeline(Request& request);

// faults.cpp
void fault_add(Request& request);
void fault_list(Request& request);
void fault_remove(Request& request);
void fault_clear(Request& request);

// observation.cpp
void why(Request& request);
void watch(Request& request);
void take_held_back(Request& request);
void note_rank(Request& request);
void capture(Request& request);

// node_files.cpp
void sysfs(Request& request);
void open(Request& request);

// attachment.cpp
void attach(Request& request);
void claim_qpn_block(Request& request);
void attach_multicast(Request& request);
void detach_multicast(Request& request);
void open_xrc_domain(Request& request);
void close_xrc_domain(Request& request);

}  // namespace ibemu::switchd::commands
