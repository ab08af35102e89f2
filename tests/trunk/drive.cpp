#include "tests/trunk/drive.h"

#include <poll.h>

#include <utility>

#include "os/clock.h"
#include "os/waiting/adaptive_wait.h"

namespace ibemu::trunk {
namespace {

/// Returns whether the descriptor is readable.
bool sleep(Trunk& trunk, Instant latest) {
  const Instant start = os::now();
  const Instant end = std::min(trunk.prepare_to_sleep(start), latest);
  const timespec timeout = os::to_timespec(std::max(end - start, Duration::zero()));
  pollfd watched{.fd = trunk.descriptor().value_or(-1), .events = POLLIN};
  return ppoll(&watched, 1, &timeout, nullptr) > 0;
}

}  // namespace

bool drive(Trunk& trunk, const std::function<bool()>& is_done, Duration limit) {
  const Instant latest = os::now() + limit;
  os::AdaptiveWait wait;
  for (bool worked = true, is_readable = false; !is_done();) {
    if (os::now() >= latest) return false;
    trunk.flush(os::now());
    if (worked) {
      wait.reset();
    } else if (!wait.pause(os::now())) {
      is_readable = sleep(trunk, latest);
    }
    worked = std::exchange(is_readable, false) ? trunk.handle_readable(os::now())
                                               : trunk.poll(os::now());
  }
  trunk.flush(os::now());
  return true;
}

}  // namespace ibemu::trunk
