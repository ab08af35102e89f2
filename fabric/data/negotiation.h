// How the two ends of a cable settle on a width and a speed.
#pragma once

#include "fabric/data/device.h"

namespace ibemu::fabric {

/// Lets a port support, and enables, the width and speed of `most` and the lesser ones.
void support_up_to(Port& port, const CableEnd& most);

/// Gives `port` the best width and speed that both ends have enabled. False if there is none.
bool negotiate(Port& port, const Port& peer);

}  // namespace ibemu::fabric
