// How the subnet management agent reads and writes each attribute of a device.
#pragma once

#include "fabric/data/device.h"

namespace ibemu::fabric {

struct SmaRequest {
  Port& arrival;
  bool is_set = false;
  bool hides_mkey = false;
  std::uint32_t modifier = 0;
  MutableBytes data;  ///< The request's, to be replaced by the answer's.

  // What is left to do once the answer is on its way.
  Port* changed = nullptr;
  bool retrains = false;

  /// The port that a modifier names. Outside a switch, that is always the one of arrival.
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

/// A Set that fails changes nothing.
wire::MadStatus access_attribute(std::uint16_t attribute, SmaRequest& request);

wire::MadStatus access_port_info(SmaRequest& request);
wire::MadStatus access_mellanox_port_info(SmaRequest& request);

}  // namespace ibemu::fabric
