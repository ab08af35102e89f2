// The state of the hardware: devices, their ports, and each port's virtual lanes. The data plane
// moves packets by it, and the management agents read and write it.
#pragma once

#include <bitset>
#include <map>
#include <memory>
#include <vector>

#include "fabric/base/counters.h"
#include "fabric/base/trunks.h"
#include "fabric/data/credits.h"
#include "fabric/data/transit.h"
#include "fabric/data/vl_arbiter.h"
#include "wire/mad/port_info.h"

namespace ibemu::fabric {

class Fault;
struct Device;
struct Port;

/// The size of each of a device's receive buffers, in blocks.
unsigned buffer_blocks(const DeviceSpec& spec);

/// One data VL of one port. Except on a trunk, it exists only once a packet has used it.
struct VirtualLane {
  VirtualLane(Port& owner, Vl number, std::pmr::memory_resource& pool);

  Port& port;
  Vl vl;
  VirtualLane* peer = nullptr;

  SendCredit credit;
  /// Packets that wait to leave. Each still occupies the buffer of the lane that it came in by,
  /// which is how back-pressure spreads.
  PacketQueue queue;
  unsigned queued_blocks = 0;
  unsigned wanted_blocks = 0;  ///< While stalled, the size of the packet that has no credit.
  Instant stalled_since;
  /// Since when it has had something to send and sent nothing. Unlike a stall, this outlasts the
  /// packets that expire meanwhile.
  Deadline starved_since;

  Instant head_since;  ///< When the first of `queue` became so.
  unsigned expired_in_a_row = 0;
  Instant discarding_until;  ///< The specification's VLStalled state.

  ReceiveBuffer buffer;
  PacketQueue undelivered;  ///< In an adapter: what its host has had no room for.
  /// When packets in this buffer were last held up by a full host, however far downstream.
  Instant last_host_delay;

  bool listed_as_stale = false;
  /// Of flow control on a trunk, whose far end cannot be looked at.
  std::uint8_t repeats_left = 0;
  bool listed_as_mortal = false;

  unsigned available_credit() const;
};

/// The faults on what a port sends, and the packets that they hold at the far end of its cable.
struct Interference {
  struct Held {
    Transit packet;
    bool yields = false;  ///< It goes on as soon as the next packet of its flow has passed.
  };
  using Line = std::pmr::multimap<Instant, Held>;

  explicit Interference(std::pmr::memory_resource* pool) : held(pool) {}

  std::vector<Fault*> faults;
  Line held;
};

/// The most that a port or a cable can do.
struct LinkRate {
  LinkWidth width = LinkWidth::k12x;
  LinkSpeed speed = LinkSpeed::kNdr;
};

/// The link training of a port whose cable leads to another site.
struct TrunkState {
  bool is_connected = false;
  std::uint32_t offer = 0;
  std::optional<LinkOffer> heard;
};

struct Port {
  Port(Device& owner, std::uint8_t number);

  Device& device;
  PortId id;
  Port* peer = nullptr;
  Duration cable_delay{};
  LinkRate cable_limit;         ///< Of a cable that has been degraded.
  unsigned disconnections = 0;  ///< How many faults keep its link down.
  std::unique_ptr<TrunkState> trunk;
  std::unique_ptr<Interference> interference;
  std::bitset<kMaxDataVls> withheld_vls;  ///< Those on which a fault lets it use no credit.
  std::uint32_t trainings = 0;  ///< Tells packets on the cable that the link went down under them.

  wire::PortInfo info;
  wire::MellanoxPortInfo mellanox;
  std::array<Guid, PortAttributes::kGuidCount> guids{};
  std::array<PKey, PortAttributes::kPKeyCount> pkeys{kDefaultPKey};
  std::uint32_t client_reregistrations = 0;

  /// Until it is written, each SL takes the VL of its number modulo the VLs in operation.
  std::optional<wire::SlToVlTable> sl_to_vl;
  std::map<std::uint8_t, wire::SlToVlTable> sl_to_vl_by_input;  ///< Exceptions, in a switch.
  VlArbiter arbiter;

  std::array<std::unique_ptr<VirtualLane>, kMaxDataVls> lanes;
  Instant busy_until = Instant::min();  ///< With pacing: when its latest packet will have left.
  bool listed_as_ready = false;
  PortCounters counters;

  bool can_train() const {
    return disconnections == 0 && info.physical_state != PhysicalState::kDisabled;
  }
  bool is_up() const { return info.state != PortState::kDown; }
  bool owns(Lid lid) const { return lid.value >> info.lmc == info.lid.value >> info.lmc; }
  unsigned operational_vls() const { return wire::vl_count(info.operational_vls); }
  LinkSpeed speed() const { return mellanox.speed != 0 ? LinkSpeed::kFdr10 : info.active_speed(); }

  /// The VL by which a packet leaves this port, if it came in by port `input`.
  Vl vl_for(Sl sl, std::uint8_t input) const {
    if (const auto own = sl_to_vl_by_input.find(input); own != sl_to_vl_by_input.end()) {
      return own->second.entries[sl.value];
    }
    if (sl_to_vl) return sl_to_vl->entries[sl.value];
    return Vl{static_cast<std::uint8_t>(sl.value & (operational_vls() - 1))};
  }

  /// The port with the LID and the management agents that serve this one: in a switch, port 0.
  Port& end_port();
  const Port& end_port() const;

  PortAttributes attributes() const;

  /// Forgets what managers have written. Its link must be down.
  void lose_power();
};

inline unsigned VirtualLane::available_credit() const {
  return port.withheld_vls[vl.value] ? 0 : credit.available();
}

using PortSet = std::bitset<256>;

/// What a subnet manager has written into a switch.
struct SwitchTables {
  static constexpr std::uint16_t kLinearCap = 0xC000;
  static constexpr std::uint16_t kMulticastCap = 1024;
  static constexpr std::uint16_t kGroupCap = 4096;

  wire::SwitchInfo info;
  std::vector<std::uint8_t> port_of_lid;
  std::vector<PortSet> ports_of_multicast_lid;  ///< From the first multicast LID up.
  std::vector<std::uint16_t> group_of_lid;      ///< For adaptive routing.
  std::vector<std::vector<std::uint8_t>> groups;

  /// The ports that adaptive routing may choose from, for a LID that the table sends by `port`.
  /// None if its group lacks that port: a manager that knows nothing of groups has rerouted it.
  std::span<const std::uint8_t> choices(Lid lid, std::uint8_t port) const {
    const std::size_t group = lid.value < group_of_lid.size() ? group_of_lid[lid.value] : 0;
    if (group == 0 || group >= groups.size() || !std::ranges::binary_search(groups[group], port))
      return {};
    return groups[group];
  }
};

/// A switch, an adapter or a router. Ports point at it, so it stays where it is made.
struct Device {
  Device(DeviceId index, const DeviceSpec& description);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  DeviceId id;
  const DeviceSpec& spec;
  /// Another site runs it. Here it is inert, and its ports show what that site has told of them.
  bool is_remote = false;
  std::unique_ptr<SwitchTables> tables;  ///< Only in a switch.
  std::vector<Port> ports;               ///< From port 0 in a switch, else from port 1.

  bool is_switch() const { return tables != nullptr; }

  /// As Port::lose_power(), for all of it.
  void lose_power();

  /// Null if there is none with this number.
  Port* port(unsigned number) {
    const std::size_t index = number - (is_switch() ? 0 : 1);
    return index < ports.size() ? &ports[index] : nullptr;
  }
  /// The port by which a switch's table sends a LID on, or null.
  Port* table_entry(Lid dlid) {
    if (dlid > tables->info.linear_top || dlid.value >= tables->port_of_lid.size()) return nullptr;
    return port(tables->port_of_lid[dlid.value]);
  }
};

inline Port& Port::end_port() { return device.is_switch() ? device.ports[0] : *this; }
inline const Port& Port::end_port() const { return device.is_switch() ? device.ports[0] : *this; }

}  // namespace ibemu::fabric
