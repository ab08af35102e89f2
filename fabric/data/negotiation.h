// How the two ends of a cable settle on a width and a speed.
#pragma once

#include "fabric/data/device.h"

namespace ibemu::fabric {

LinkModes supported_by(const Port& port);
/// Lets a port support, and enables, these modes.
void support(Port& port, const LinkModes& modes);
/// The same, for the width and speed of `most` and the lesser ones.
void support_up_to(Port& port, LinkRate most);

/// Those that the port has enabled and its cable can carry.
LinkModes offered_by(const Port& port);
void enable(Port& port, const LinkModes& modes);

/// Gives `port` the best width and speed that both ends have enabled and their cable can carry.
/// False if there is none.
bool negotiate(Port& port, const Port& peer);

}  // namespace ibemu::fabric
