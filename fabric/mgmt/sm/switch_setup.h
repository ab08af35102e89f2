// Writes routes into switches. Only the blocks that have changed are sent.
#pragma once

#include "fabric/mgmt/sm/smp_queue.h"

namespace ibemu::fabric::sm {

/// The switch as the last sweep left it. Null if it is new, or has lost its tables since.
const Node* earlier_state(const Node& node, const Subnet* before);

/// Writes SwitchInfo and `node.routes`.
void write_unicast_routes(SmpQueue& smps, Node& node, const Node* earlier, std::uint8_t lifetime);

/// How many masks of 16 ports a switch needs for each multicast LID, and those at one position.
std::uint8_t mask_positions(const Node& node);
wire::MulticastForwardingTable masks_at(const Node::MulticastBlock& block, std::uint32_t position);

/// Makes `tree` the ports of `lid` in every switch.
void write_multicast_tree(SmpQueue& smps, Subnet& subnet, Lid lid,
                          std::span<const routing::PortList> tree);

}  // namespace ibemu::fabric::sm
