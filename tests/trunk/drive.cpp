#include "tests/trunk/drive.h"

#include <poll.h>

#include <utility>

#include "link/adaptive_wait.h"
#include "link/clock.h"

namespace ibemu::link::trunk {
namespace {

/// Returns whether the descriptor is readable.
bool sleep(Trunk& trunk, Instant latest) {
  const Instant start = now();
  const Instant end = std::min(trunk.prepare_to_sleep(start), latest);
  const timespec timeout = to_timespec(std::max(end - start, Duration::zero()));
  pollfd watched{.fd = trunk.descriptor().value_or(-1), .events = POLLIN};
  return ppoll(&watched, 1, &timeout, nullptr) > 0;
}

}  // namespace

bool drive(Trunk& trunk, const std::function<bool()>& is_done, Duration limit) {
  const Instant latest = now() + limit;
  AdaptiveWait wait;
  for (bool worked = true, is_readable = false; !is_done();) {
    if (now() >= latest) return false;
    trunk.flush(now());
    if (worked) {
      wait.reset();
    } else if (!wait.pause(now())) {
      is_readable = sleep(trunk, latest);
    }
    worked = std::exchange(is_readable, false) ? trunk.handle_readable(now()) : trunk.poll(now());
  }
  trunk.flush(now());
  return true;
}

}  // namespace ibemu::link::trunk
