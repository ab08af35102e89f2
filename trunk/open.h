#pragma once

#include <functional>
#include <memory>

#include "trunk/media.h"
#include "trunk/trunk.h"

namespace ibemu::trunk {

/// Returns the fabric's key, which is as for Trunk's constructor.
using KeySource = std::function<const Key&()>;

/// A trunk on a real medium. Unless that is shared memory, it is encrypted, and so asks for
/// the key. Throws a std::exception that says what is wrong, and does not wait for the peer.
std::unique_ptr<Trunk> open_trunk(Identity identity, const MediumSettings& settings,
                                  const KeySource& key, Listener& listener);

/// The kernel's RandomSource, for up to 256 bytes at a time.
void fill_at_random(MutableBytes bytes);

}  // namespace ibemu::trunk
