// How the two ends of a cable settle on a width and a speed.
#pragma once

#include "fabric/data/device.h"

namespace ibemu::fabric {

/// Sets of widths and speeds, as PortInfo and its Mellanox extension encode them.
struct LinkModes {
  std::uint8_t widths = 0;
  std::uint8_t speeds = 0;
  std::uint8_t extended_speeds = 0;
  std::uint8_t mellanox_speeds = 0;
};

LinkModes supported_by(const Port& port);
/// Lets a port support, and enables, these modes.
void support(Port& port, const LinkModes& modes);
/// The same, for the width and speed of `most` and the lesser ones.
void support_up_to(Port& port, LinkRate most);

/// Gives `port` the best width and speed that both ends have enabled and their cable can carry.
/// False if there is none.
bool negotiate(Port& port, const Port& peer);

}  // namespace ibemu::fabric
