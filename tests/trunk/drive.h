#pragma once

#include <functional>

#include "trunk/trunk.h"

namespace ibemu::trunk {

/// Polls and sleeps as a daemon would, asking `is_done` once a turn. It may send.
/// Returns false at the limit, which is there only to end a test that has failed.
[[nodiscard]] bool drive(Trunk& trunk, const std::function<bool()>& is_done,
                         Duration limit = std::chrono::seconds{30});

}  // namespace ibemu::trunk
