// Datagrams on a pair of rings in shared memory.
//
// The end that listens creates the memory, and passes it over the connection with one byte. From
// then on the connection serves to wake the peer, and a hang-up means that the peer has died.
// Nothing is encrypted, so each end asks the kernel whether the other belongs to the same user.
#pragma once

#include <memory>

#include "trunk/base/medium.h"
#include "trunk/base/settings.h"

namespace ibemu::trunk {

std::unique_ptr<Medium> make_medium(const SharedMemorySettings& settings);

}  // namespace ibemu::trunk
