// The part of a sweep that writes routes into switches. It queues SMPs only for the blocks that
// have changed.
#pragma once

#include "fabric/mgmt/sweep/smp_queue.h"

namespace ibemu::fabric::sweep {

/// Returns the switch's record in `before`, or null if the switch is new or has lost its tables
/// since.
const Node* earlier_state(const Node& node, const Subnet* before);

/// Queues the writes of `node.routes` and SwitchInfo. `earlier` is the result of earlier_state(),
/// and `node` must outlive the SMPs.
void write_unicast_routes(SmpQueue& smps, Node& node, const Node* earlier, std::uint8_t lifetime);

/// Returns how many masks of 16 ports the switch needs for each multicast LID.
std::uint8_t mask_positions(const Node& node);
/// Returns a block's masks for the 16 ports from `16 * position` up.
wire::MulticastForwardingTable masks_at(const Node::MulticastBlock& block, std::uint32_t position);

/// Queues the writes that give `lid` these ports. `tree` has an entry for each of the subnet's
/// switches.
void write_multicast_tree(SmpQueue& smps, Subnet& subnet, Lid lid,
                          std::span<const routing::PortList> tree);

}  // namespace ibemu::fabric::sweep
