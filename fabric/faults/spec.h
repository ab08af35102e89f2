#pragma once

#include <bitset>
#include <cerrno>
#include <map>

#include "fabric/faults/catalogue.h"
#include "topology/topology.h"
#include "wire/chance.h"
#include "wire/packet.h"
#include "wire/verb.h"

namespace ibemu::fabric {

/// As the user wrote them, by the names in kFaultOptions.
using FaultOptions = std::map<std::string, std::string, std::less<>>;

/// Its message is one line that says what is valid.
class FaultError : public std::runtime_error {
 public:
  explicit FaultError(const std::string& message, std::string_view field = {})
      : std::runtime_error(message), field_(std::string(field)) {}

  /// "kind", "target", or the option that is wrong. Empty if it is the fault as a whole.
  std::string_view field() const { return field_.what(); }

 private:
  std::runtime_error field_;  // A string that can be copied without throwing.
};

/// A fault as it was asked for. Each kind reads only the fields of its own options.
struct FaultSpec {
  FaultKind kind = FaultKind::kDrop;
  std::string name;
  std::string target;  ///< As `ibemu status` spells it.
  FaultOptions options;

  PortId port;                    ///< The port, or one end of the cable.
  std::vector<DeviceId> devices;  ///< The switch, or the node's adapters.

  Duration after{};
  std::uint64_t after_packets = 0;
  std::vector<PortId> counted_ports;
  std::optional<Duration> lasts;

  Odds odds;
  std::optional<std::uint64_t> seed;
  std::bitset<256> opcodes = std::bitset<256>{}.set();
  std::optional<Qpn> qp;
  std::optional<Vl> vl;
  bool caught_by_icrc = false;
  Delay delay{.mean = std::chrono::milliseconds{1}};

  Duration down = std::chrono::milliseconds{100};
  Duration up = std::chrono::seconds{1};
  LinkWidth width = LinkWidth::k12x;
  LinkSpeed speed = LinkSpeed::kNdr;

  VerbId verb;
  int error = ENOMEM;

  /// VL15 is spared unless it is named, so that the subnet stays managed.
  bool covers(Vl lane) const { return vl ? lane == *vl : lane != kManagementVl; }
  bool selects(const wire::RoutingHeaders& packet) const {
    return covers(packet.lrh.vl) && opcodes[packet.bth.opcode.value()] &&
           qp.value_or(packet.bth.dest_qp) == packet.bth.dest_qp;
  }
  /// Such a fault happens once, and is not there to be lifted.
  bool is_momentary() const {
    return kind == FaultKind::kQpError || kind == FaultKind::kDeviceFatal;
  }
};

/// Throws FaultError.
FaultSpec parse_fault(const Topology& topology, std::string_view kind, std::string_view target,
                      const FaultOptions& options);

}  // namespace ibemu::fabric
