#include "provider/verbs/posted_events.h"

namespace ibemu::provider {

PostedEvents::PostedEvents(EventChannel* channel, const void* element,
                           Acknowledgements acknowledgements)
    : channel_(channel),
      element_(reinterpret_cast<std::uintptr_t>(element)),
      acknowledgements_(acknowledgements),
      generation_(channel ? channel->generation() : 0) {}

void PostedEvents::post(std::uint32_t type) {
  if (!channel_) return;
  forget_parents_events();
  ++posted_;
  channel_->post(element_, type);
}

void PostedEvents::after_read() {
  if (channel_) channel_->refill();
}

void PostedEvents::close() {
  if (!channel_) return;
  forget_parents_events();
  if (posted_ != 0) posted_ -= channel_->withdraw(element_);
  channel_ = nullptr;
}

/// In a forked child, nobody will acknowledge what was posted before the fork.
void PostedEvents::forget_parents_events() {
  if (std::exchange(generation_, channel_->generation()) != channel_->generation()) {
    posted_ = acknowledgements_.count;
  }
}

void PostedEvents::await_acknowledgements() const {
  auto& [mutex, changed, count] = acknowledgements_;
  pthread_mutex_lock(&mutex);
  while (static_cast<std::int32_t>(posted_ - count) > 0) pthread_cond_wait(&changed, &mutex);
  pthread_mutex_unlock(&mutex);
}

}  // namespace ibemu::provider
