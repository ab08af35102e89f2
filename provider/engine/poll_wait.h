// A program may spin on ibv_poll_cq() for ever, on a machine with no spare core for whoever would
// end its wait. So polls that follow hard on each other yield, and at last sleep a little.
#pragma once

#include "provider/engine/engine.h"

namespace ibemu::provider {

/// The calling thread's poll has found nothing. Called without the engine's lock. Returns whether
/// the thread gave up its core.
[[nodiscard]] bool pause_after_empty_poll(Engine& engine, Instant polled_at);
void note_fruitful_poll();

}  // namespace ibemu::provider
