// The process's engines, one for each device that it has open.
#pragma once

#include <memory>
#include <string_view>

#include "provider/engine/engine.h"

namespace ibemu::provider {

/// Starts the device's engine unless a working one is in use.
std::shared_ptr<Engine> share_engine(std::string_view device);

/// What a thread does when its poll of a CQ has found nothing. Called without the engine's lock.
///
/// A program may spin on ibv_poll_cq() for ever, on a machine with no spare core for whoever would
/// end its wait. So polls that follow hard on each other yield, and at last sleep a little.
void pause_after_empty_poll(Engine& engine, Instant polled_at);
void note_fruitful_poll();

}  // namespace ibemu::provider
