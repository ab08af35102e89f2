// Link training: how the two ends of a cable agree on a width and a speed.
#pragma once

#include "fabric/data/device.h"

namespace ibemu::fabric {

LinkModes supported_by(const Port& port);
/// Makes the port support these modes, and enables them all.
void support(Port& port, const LinkModes& modes);
/// Makes the port support the width and speed of `most` and all lesser ones, and enables them all.
void support_up_to(Port& port, LinkRate most);

/// Returns the modes that the port has enabled and its cable can carry.
LinkModes offered_by(const Port& port);
void enable(Port& port, const LinkModes& modes);

/// Gives `port` the best width and speed that both ends have enabled and their cable can carry.
/// Returns false if there is none. It does not change `peer`.
bool negotiate(Port& port, const Port& peer);

}  // namespace ibemu::fabric
