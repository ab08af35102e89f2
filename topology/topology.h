// A subnet as it is wired: devices, the nodes that hold adapters, and cables.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "wire/ip_address.h"
#include "wire/port.h"
#include "wire/time.h"
#include "wire/types.h"

namespace ibemu {

/// An index into Topology::devices.
using DeviceId = std::uint32_t;

struct PortId {
  DeviceId device = 0;
  std::uint8_t number = 0;  ///< From 1. Port 0 is a switch's own management port.

  constexpr auto operator<=>(const PortId&) const = default;
};

/// With NodeInfo's values.
enum class DeviceKind : std::uint8_t { kAdapter = 1, kSwitch, kRouter };

/// Ours, not a real vendor's: the first three bytes of generated GUIDs are locally administered.
inline constexpr std::uint32_t kVendorId = 0x021BE0;
inline constexpr std::uint16_t kAdapterPartId = 0x1BE1;
inline constexpr std::uint16_t kSwitchPartId = 0x1BE2;

/// A switch, or one adapter of a node.
struct DeviceSpec {
  DeviceKind kind = DeviceKind::kAdapter;
  std::string name;         ///< Unique. A node's first adapter has the node's name.
  std::string description;  ///< NodeDescription, at most 64 bytes.
  Guid guid;
  Guid system_guid;
  std::uint32_t vendor_id = kVendorId;
  std::uint16_t part_id = kAdapterPartId;
  std::uint8_t port_count = 1;
  std::vector<Guid>
      port_guids;  ///< Of ports 1 and up; empty on a switch, whose ports share `guid`.
  Mtu mtu = Mtu::k4096;
  std::uint8_t data_vls = 8;               ///< 1, 2, 4 or 8.
  std::uint32_t buffer_bytes = 64 * 1024;  ///< Receive buffer of each port and VL.
  std::size_t site = 0;                    ///< An index into SitePlan::sites, if there are any.
};

/// A machine that programs run on. They see its adapters as ibemu0, ibemu1 and so on.
struct NodeSpec {
  std::string name;
  std::vector<DeviceId> adapters;
  std::vector<IpAddress> addresses;  ///< Its own, beside those of the hosts that programs run on.
};

/// One end of a cable, with the most that it can do. The link runs at what both ends can.
struct CableEnd {
  PortId port;
  LinkWidth width = LinkWidth::k4x;
  LinkSpeed speed = LinkSpeed::kEdr;
};

struct CableSpec {
  CableEnd a;
  CableEnd b;
  Duration delay = std::chrono::nanoseconds{100};  ///< One way; counts only with pacing.
};

struct PartitionSpec {
  std::string name;
  std::uint16_t number = 0;        ///< The P_Key's low 15 bits.
  std::vector<Guid> full_members;  ///< Port GUIDs.
  std::vector<Guid> limited_members;
};

enum class RoutingEngine : std::uint8_t { kMinHop, kUpDown, kFatTree };

/// An entry of the VL arbitration table: the VL may send `weight` blocks of 64 bytes in its turn.
struct VlWeight {
  Vl vl;
  std::uint8_t weight = 0;
};

/// What the built-in subnet manager is told. It learns the wiring for itself, by SMPs.
struct SubnetManagerSpec {
  std::optional<PortId> port;  ///< By default, port 0 of the first switch that has a node.
  std::uint8_t priority = 0;
  RoutingEngine routing = RoutingEngine::kMinHop;
  std::vector<Guid> root_switches;  ///< For up/down. If empty, the engine chooses.
  std::uint8_t lmc = 0;
  bool adaptive_routing = false;
  /// Head-of-queue lifetime as an exponent; 20 turns lifetimes off. By default, OpenSM's values.
  std::optional<std::uint8_t> lifetime;
  /// Every port is a full member of the default partition, unless that one is listed here.
  std::vector<PartitionSpec> partitions;
  std::optional<std::array<Vl, kSlCount>> sl_to_vl;  ///< By default, the SL modulo the VL count.
  std::vector<VlWeight> high_priority_vls;
  std::vector<VlWeight> low_priority_vls;  ///< If both are empty, all VLs take equal turns.
};

/// A share of the devices, which one daemon runs.
struct SiteSpec {
  std::string name;
  std::vector<std::string> eal_arguments;  ///< For DPDK.
};

enum class TrunkMedium : std::uint8_t { kSharedMemory, kUdp, kDpdk };

struct TrunkEndSpec {
  PortId port;
  std::string address;   ///< For UDP: HOST:PORT.
  std::string device;    ///< For DPDK,
  std::string peer_mac;  ///< which may also be told whom to talk to.
};

/// A cable between two sites.
struct TrunkSpec {
  TrunkMedium medium = TrunkMedium::kSharedMemory;
  std::array<TrunkEndSpec, 2> ends;
};

struct SitePlan {
  std::vector<SiteSpec> sites;
  std::vector<TrunkSpec> trunks;
  std::string name = "ibemu";  ///< Tells fabrics of the same wiring apart.
  std::string directory;       ///< Where shared-memory trunks meet. Empty for the default.
  std::string key_file;        ///< For UDP and DPDK trunks. Empty for the default.
  std::size_t mtu = 1500;
  Duration timeout = std::chrono::seconds{1};
  bool use_io_uring = true;
};

struct Topology {
  std::vector<DeviceSpec> devices;
  std::vector<NodeSpec> nodes;
  std::vector<CableSpec> cables;
  SubnetManagerSpec subnet_manager;
  SitePlan site_plan;
  /// If set, cables take their rate and delay, slowed down by this factor.
  std::optional<double> time_scale;
};

/// Its message is one line for the user: the cause, and the file and line where there is one.
class TopologyError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace ibemu
