// How the subnet management agent reads and writes each attribute of a device.
#pragma once

#include "fabric/data/device.h"

namespace ibemu::fabric {

/// One Get or Set of an attribute, and what the SMA must do after it has answered.
struct SmaRequest {
  Port& arrival;
  bool is_set = false;
  /// Whether PortInfo must show the M_Key as zero.
  bool hides_mkey = false;
  std::uint32_t modifier = 0;
  MutableBytes data;  ///< This holds the request's attribute, and answer() overwrites it.

  // A handler sets these two. Once the answer has been sent, the SMA retrains the link of `changed`
  // or reports its new configuration.
  Port* changed = nullptr;
  bool retrains = false;

  /// Returns the port that a modifier names, or null. Outside a switch, that is always the port of
  /// arrival.
  Port* port(unsigned number) const {
    return arrival.device.is_switch() ? arrival.device.port(number) : &arrival;
  }

  template <typename Attribute>
  Attribute value() const {
    return wire::unpack<Attribute>(data);
  }

  wire::MadStatus answer(const auto& attribute) const {
    std::ranges::fill(data, 0);
    wire::pack(attribute, data);
    return wire::MadStatus::kOk;
  }
};

/// Carries out the request, and returns the status for the answer. A Set that fails changes
/// nothing.
wire::MadStatus access_attribute(std::uint16_t attribute, SmaRequest& request);

wire::MadStatus access_port_info(SmaRequest& request);
wire::MadStatus access_mellanox_port_info(SmaRequest& request);

}  // namespace ibemu::fabric
