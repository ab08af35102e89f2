#include "switchd/attach/waker.h"

#include <utility>

#include "os/waiting/adaptive_wait.h"

namespace ibemu::switchd {

void Waker::notify(Instant now) {
  if (std::exchange(has_arrivals_, false)) {
    inboxes_.for_each([&](std::size_t, Inbox& inbox) { inbox.stamp(now); });
    const bool one_sided = std::exchange(has_one_sided_arrival_, false);
    if (!presence_.poller_asleep.wake() && presence_.is_urgent(one_sided)) {
      grace_ends_.reset();
      return wake_progress_thread();
    }
    if (!grace_ends_) start_grace(now);
  }
  if (!grace_ends_ || now < *grace_ends_) return;
  grace_ends_.reset();
  if (inboxes_.any([](const Inbox& inbox) { return inbox.is_behind_mark(); }))
    return wake_progress_thread();
  if (inboxes_.any([](const Inbox& inbox) { return inbox.is_behind(); })) start_grace(now);
}

void Waker::notify_of_room() {
  if (!presence_.poller_asleep.wake()) wake_progress_thread();
}

void Waker::prepare_to_sleep() {
  if (std::exchange(grace_ends_, std::nullopt) &&
      inboxes_.any([](const Inbox& inbox) { return inbox.is_behind(); })) {
    wake_progress_thread();
  }
}

void Waker::start_grace(Instant now) {
  inboxes_.for_each([](std::size_t, Inbox& inbox) { inbox.mark(); });
  grace_ends_ = now + os::at_pace(ipc::kPollerGrace);
}

void Waker::wake_progress_thread() {
  if (presence_.thread_asleep.take()) doorbell_.ring();
}

}  // namespace ibemu::switchd
