// PortInfo, and with it the port state machine as a subnet manager drives it (IBA vol. 1, 7.2).
#include "fabric/mgmt/sma_attributes.h"

namespace ibemu::fabric {
namespace {

using wire::MadStatus;
using wire::PortInfo;

constexpr PortState kSameState{0};
constexpr PhysicalState kSamePhysicalState{0};

// These values of the "enabled" fields are not masks.
constexpr std::uint8_t kAllWidths = 255;
constexpr std::uint8_t kAllSpeeds = 15;
constexpr std::uint8_t kNoExtendedSpeeds = 30;
constexpr std::uint8_t kAllExtendedSpeeds = 31;

bool is_external(const Port& port) { return &port != &port.end_port(); }
bool has_link(const Port& port) { return port.id.number != 0; }

/// An adapter answers for any of its ports, and takes 0 to mean the port of arrival.
Port* addressed_port(const SmaRequest& request) {
  const unsigned number = request.modifier & ~PortInfo::kExtendedSpeedsModifier;
  return number == 0 ? request.port(0) : request.arrival.device.port(number);
}

bool may_become(const Port& port, PortState state, PhysicalState physical) {
  if (physical != kSamePhysicalState) {
    return physical <= PhysicalState::kDisabled && state <= PortState::kDown;
  }
  if (state <= PortState::kDown) return true;
  // A manager that repeats a request, having missed the answer, asks for the present state.
  if (state == PortState::kArmed)
    return port.info.state == PortState::kInit || port.info.state == state;
  return state == PortState::kActive && port.info.state >= PortState::kArmed &&
         (port.trunk || port.peer->info.state >= PortState::kArmed);
}

bool can_enable(std::uint8_t asked, std::uint8_t supported, std::uint8_t all) {
  return asked == all || (asked & ~supported) == 0;
}

bool is_valid(const Port& port, const PortInfo& asked) {
  const PortInfo& info = port.info;
  const bool addresses =
      is_external(port) || (asked.lid < kFirstMulticastLid && asked.sm_lid < kFirstMulticastLid);
  if (!has_link(port)) return addresses;
  return addresses && may_become(port, asked.state, asked.physical_state) &&
         can_enable(asked.widths_enabled, info.widths_supported, kAllWidths) &&
         can_enable(asked.speeds_enabled, info.speeds_supported, kAllSpeeds) &&
         (asked.extended_speeds_enabled == kNoExtendedSpeeds ||
          can_enable(asked.extended_speeds_enabled, info.extended_speeds_supported,
                     kAllExtendedSpeeds)) &&
         asked.neighbor_mtu >= Mtu::k256 && asked.neighbor_mtu <= info.mtu_cap &&
         asked.operational_vls <= info.vl_cap;
}

void set_end_port(Port& port, const PortInfo& asked) {
  PortInfo& info = port.info;
  info.mkey = asked.mkey;
  info.mkey_lease_seconds = asked.mkey_lease_seconds;
  info.mkey_protection = asked.mkey_protection;
  info.gid_prefix = asked.gid_prefix;
  info.lid = asked.lid;
  info.lmc = has_link(port) ? asked.lmc : 0;
  info.sm_lid = asked.sm_lid;
  info.sm_sl = asked.sm_sl;
  info.subnet_timeout = asked.subnet_timeout;
  for (const auto counter :
       {&PortInfo::mkey_violations, &PortInfo::pkey_violations, &PortInfo::qkey_violations}) {
    if (asked.*counter == 0) info.*counter = 0;
  }
  if (asked.client_reregister) ++port.client_reregistrations;
}

/// Widths and speeds take effect when the link next comes up.
void set_link(Port& port, const PortInfo& asked) {
  PortInfo& info = port.info;
  if (asked.widths_enabled != 0) info.widths_enabled = asked.widths_enabled & info.widths_supported;
  if (asked.speeds_enabled != 0) info.speeds_enabled = asked.speeds_enabled & info.speeds_supported;
  if (asked.extended_speeds_enabled == kNoExtendedSpeeds) {
    info.extended_speeds_enabled = 0;
  } else if (asked.extended_speeds_enabled != 0) {
    info.extended_speeds_enabled = asked.extended_speeds_enabled & info.extended_speeds_supported;
  }
  if (asked.operational_vls != 0) info.operational_vls = asked.operational_vls;
  info.neighbor_mtu = asked.neighbor_mtu;
  info.vl_high_limit = asked.vl_high_limit;
  info.local_phy_errors = asked.local_phy_errors;
  info.overrun_errors = asked.overrun_errors;
  if (is_external(port)) {
    info.vl_stall_count = asked.vl_stall_count;
    info.hoq_life = asked.hoq_life;
    info.enforce_inbound = asked.enforce_inbound;
    info.enforce_outbound = asked.enforce_outbound;
  }
}

/// Returns whether the link has to go down and train again.
bool set_state(PortInfo& info, const PortInfo& asked) {
  if (asked.physical_state != kSamePhysicalState) {
    info.physical_state = asked.physical_state == PhysicalState::kDisabled
                              ? PhysicalState::kDisabled
                              : PhysicalState::kPolling;
    return true;
  }
  if (asked.state != kSameState && asked.state != PortState::kDown) info.state = asked.state;
  return asked.state == PortState::kDown;
}

}  // namespace

MadStatus access_port_info(SmaRequest& request) {
  Port* port = addressed_port(request);
  if (port == nullptr) return MadStatus::kInvalidValue;

  MadStatus status = MadStatus::kOk;
  bool reregisters = false;
  if (request.is_set) {
    const auto asked = request.value<PortInfo>();
    if (is_valid(*port, asked)) {
      if (!is_external(*port)) set_end_port(*port, asked);
      if (has_link(*port)) set_link(*port, asked);
      request.retrains = has_link(*port) && set_state(port->info, asked);
      request.changed = port;
      reregisters = asked.client_reregister;
    } else {
      status = MadStatus::kInvalidValue;
    }
  }

  PortInfo info = port->info;
  info.local_port = request.arrival.id.number;
  info.client_reregister = reregisters;
  if (request.hides_mkey) info.mkey = 0;
  if (request.retrains) info.state = PortState::kDown;
  request.answer(info);
  return status;
}

MadStatus access_mellanox_port_info(SmaRequest& request) {
  Port* port = addressed_port(request);
  if (port == nullptr) return MadStatus::kInvalidValue;
  wire::MellanoxPortInfo& info = port->mellanox;
  if (request.is_set) {
    info.speeds_enabled =
        request.value<wire::MellanoxPortInfo>().speeds_enabled & info.speeds_supported;
  }
  return request.answer(info);
}

}  // namespace ibemu::fabric
