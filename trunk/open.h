#pragma once

#include <functional>
#include <memory>

#include "trunk/media.h"
#include "trunk/trunk.h"

namespace ibemu::trunk {

/// Returns the fabric's key, which must outlive the trunk.
using KeySource = std::function<const Key&()>;

/// Opens a medium, and returns a trunk on it without waiting for the peer. Unless the medium is
/// shared memory, the trunk is encrypted, and only then is `key` called. Throws a std::exception
/// that says what is wrong.
std::unique_ptr<Trunk> open_trunk(Identity identity, const MediumSettings& settings,
                                  const KeySource& key, Listener& listener);

/// Fills up to 256 bytes from the kernel's random generator. It serves as a RandomSource.
void fill_at_random(MutableBytes bytes);

}  // namespace ibemu::trunk
