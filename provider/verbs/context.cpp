#include "provider/verbs/context.h"

namespace ibemu::provider {

Context::Context(std::shared_ptr<Engine> engine, ibv_context& verbs)
    : engine_(std::move(engine)), verbs_(verbs) {
  const auto locked = lock();
  engine_->daemon();  // In a forked child, this is where it connects.
  async_events_ = &engine_->open_channel(EventChannel::Kind::kAsync);
  verbs.async_fd = async_events_->fd();
  verbs.num_comp_vectors = 1;
  abi::owner_of(&verbs) = this;
}

Context::~Context() {
  const auto locked = lock();
  for (auto& [key, object] : objects_) {
    object->retire();
    object.reset();
  }
  for (const auto& [fd, channel] : completion_channels_) engine_->close_channel(*channel);
  engine_->close_channel(*async_events_);
}

void Context::destroy(Object& object) {
  {
    const auto locked = lock();
    require(!object.is_busy(), EBUSY, "the object is still in use");
    object.retire();
  }
  object.await_acknowledgements();
  const auto locked = lock();
  objects_.erase(key_of(object));
}

int Context::create_completion_channel() {
  EventChannel& channel = engine_->open_channel(EventChannel::Kind::kCompletion);
  // libibverbs closes a channel without telling us. Its number coming round again is the sign.
  EventChannel* closed = std::exchange(completion_channels_[channel.fd()], &channel);
  if (closed) engine_->close_channel(*closed);
  return channel.fd();
}

EventChannel& Context::completion_channel(const ibv_comp_channel& channel) const {
  require_own(channel.context);
  const auto found = completion_channels_.find(channel.fd);
  require(found != completion_channels_.end(), EBADF, "the completion channel is not open");
  return *found->second;
}

void EventAccount::post(std::uint32_t type) {
  if (!channel_) return;
  ++posted_;
  channel_->post(element_, type);
}

void EventAccount::close() {
  EventChannel* channel = std::exchange(channel_, nullptr);
  if (channel && posted_ != 0) posted_ -= channel->withdraw(element_);
}

void EventAccount::await(pthread_mutex_t& mutex, pthread_cond_t& changed,
                         const std::uint32_t& acknowledged) const {
  pthread_mutex_lock(&mutex);
  while (static_cast<std::int32_t>(posted_ - acknowledged) > 0) pthread_cond_wait(&changed, &mutex);
  pthread_mutex_unlock(&mutex);
}

}  // namespace ibemu::provider
