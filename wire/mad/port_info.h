// PortInfo (IBA vol. 1, 14.2.5.6), and its encodings of speeds and VL counts.
#pragma once

#include "wire/mad/smp.h"
#include "wire/port.h"

namespace ibemu::wire {

/// Bits of PortInfo's CapabilityMask.
enum Capability : std::uint32_t {
  kIsSm = 1U << 1,
  kHasTraps = 1U << 3,
  kHasPathMigration = 1U << 5,
  kHasSlMapping = 1U << 6,
  kHasSystemImageGuid = 1U << 11,
  kHasExtendedSpeeds = 1U << 14,
  kHasCapabilityMask2 = 1U << 15,
  kHasCommunicationManager = 1U << 16,
  kHasCapabilityNotice = 1U << 22,
  kHasClientReregistration = 1U << 25,
};

/// Bits of CapabilityMask2.
enum Capability2 : std::uint16_t {
  kHasWidth2x = 1U << 4,
  kHasHdr = 1U << 5,
  kHasNdr = 1U << 10,
};

/// A port's configuration and state, as SMPs carry them. In a Set, zero in a state, an enabled
/// width or speed, or OperationalVLs means "leave it as it is".
struct PortInfo {
  static constexpr std::uint16_t kAttribute = 0x0015;
  /// A bit of the attribute modifier, which says that the sender understands the extended speeds.
  static constexpr std::uint32_t kExtendedSpeedsModifier = 1U << 31;

  std::uint64_t mkey = 0;
  std::uint64_t gid_prefix = kLinkLocalPrefix;
  Lid lid;
  Lid sm_lid;
  std::uint32_t capabilities = 0;
  std::uint16_t diagnostic_code = 0;
  std::uint16_t mkey_lease_seconds = 0;
  std::uint8_t local_port = 0;
  std::uint8_t widths_enabled = 0;  ///< This is a mask of LinkWidth values.
  std::uint8_t widths_supported = 0;
  LinkWidth width = LinkWidth::k4x;
  std::uint8_t speeds_supported = 0;  ///< This is a mask of SDR, DDR and QDR, from bit 0 up.
  PortState state = PortState::kDown;
  PhysicalState physical_state = PhysicalState::kPolling;
  PhysicalState link_down_default = PhysicalState::kPolling;
  std::uint8_t mkey_protection = 0;
  std::uint8_t lmc = 0;
  std::uint8_t speed = 1;
  std::uint8_t speeds_enabled = 0;
  Mtu neighbor_mtu = Mtu::k256;
  Sl sm_sl;
  std::uint8_t vl_cap = 1;  ///< vl_count() decodes this and `operational_vls`.
  std::uint8_t init_type = 0;
  std::uint8_t vl_high_limit = 0;
  std::uint8_t vl_arbitration_high_cap = 0;
  std::uint8_t vl_arbitration_low_cap = 0;
  std::uint8_t init_type_reply = 0;
  Mtu mtu_cap = Mtu::k256;
  std::uint8_t vl_stall_count = 0;
  std::uint8_t hoq_life = 0;
  std::uint8_t operational_vls = 1;
  bool enforce_inbound = false;
  bool enforce_outbound = false;
  bool filter_raw_inbound = false;
  bool filter_raw_outbound = false;
  std::uint16_t mkey_violations = 0;
  std::uint16_t pkey_violations = 0;
  std::uint16_t qkey_violations = 0;
  std::uint8_t guid_cap = 0;
  bool client_reregister = false;
  std::uint8_t subnet_timeout = 0;
  std::uint8_t response_time = 0;
  std::uint8_t local_phy_errors = 0;
  std::uint8_t overrun_errors = 0;
  std::uint16_t max_credit_hint = 0;
  std::uint32_t round_trip_latency = 0;
  std::uint16_t capabilities2 = 0;
  /// This is a mask of FDR, EDR, HDR and NDR. Unless it is zero, it overrides `speed`.
  std::uint8_t extended_speed = 0;
  std::uint8_t extended_speeds_supported = 0;
  std::uint8_t extended_speeds_enabled = 0;

  /// Returns the link's speed. FDR10 is reported as QDR, since only MellanoxPortInfo tells them
  /// apart.
  LinkSpeed active_speed() const;

  bool operator==(const PortInfo&) const = default;

  static void layout(auto& self, auto& field) {
    identity_and_link(self, field);
    vls_and_limits(self, field);
  }

 private:
  static void identity_and_link(auto& self, auto& field) {
    field(self.mkey);
    field(self.gid_prefix);
    field(self.lid);
    field(self.sm_lid);
    field(self.capabilities);
    field(self.diagnostic_code);
    field(self.mkey_lease_seconds);
    field(self.local_port);
    field(self.widths_enabled);
    field(self.widths_supported);
    field(self.width);
    field(self.speeds_supported, 4);
    field(self.state, 4);
    field(self.physical_state, 4);
    field(self.link_down_default, 4);
    field(self.mkey_protection, 2);
    field.reserved(3);
    field(self.lmc, 3);
    field(self.speed, 4);
    field(self.speeds_enabled, 4);
    field(self.neighbor_mtu, 4);
    field(self.sm_sl, 4);
  }

  static void vls_and_limits(auto& self, auto& field) {
    field(self.vl_cap, 4);
    field(self.init_type, 4);
    field(self.vl_high_limit);
    field(self.vl_arbitration_high_cap);
    field(self.vl_arbitration_low_cap);
    field(self.init_type_reply, 4);
    field(self.mtu_cap, 4);
    field(self.vl_stall_count, 3);
    field(self.hoq_life, 5);
    field(self.operational_vls, 4);
    field(self.enforce_inbound);
    field(self.enforce_outbound);
    field(self.filter_raw_inbound);
    field(self.filter_raw_outbound);
    field(self.mkey_violations);
    field(self.pkey_violations);
    field(self.qkey_violations);
    field(self.guid_cap);
    field(self.client_reregister);
    field.reserved(2);
    field(self.subnet_timeout, 5);
    field.reserved(3);
    field(self.response_time, 5);
    field(self.local_phy_errors, 4);
    field(self.overrun_errors, 4);
    field(self.max_credit_hint);
    field.reserved(8);
    field(self.round_trip_latency, 24);
    field(self.capabilities2);
    field(self.extended_speed, 4);
    field(self.extended_speeds_supported, 4);
    field.reserved(3);
    field(self.extended_speeds_enabled, 5);
  }
};

/// Decodes VLCap or OperationalVLs, in which the codes 1 to 4 stand for 1, 2, 4 and 8 data VLs.
constexpr unsigned vl_count(std::uint8_t code) { return (1U << code) / 2; }

/// Mellanox's ExtendedPortInfo, where diagnostic tools look for FDR10. That is bit 0 of each mask.
struct MellanoxPortInfo {
  static constexpr std::uint16_t kAttribute = 0xFF90;

  std::uint8_t state_change_enable = 0;
  std::uint8_t speeds_supported = 0;
  std::uint8_t speeds_enabled = 0;
  std::uint8_t speed = 0;

  static void layout(auto& self, auto& field) {
    for (auto* byte :
         {&self.state_change_enable, &self.speeds_supported, &self.speeds_enabled, &self.speed}) {
      field.reserved(24);
      field(*byte);
    }
  }
};

}  // namespace ibemu::wire
