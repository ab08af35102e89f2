#include "provider/verbs/context.h"

namespace ibemu::provider {

Context::Context(std::shared_ptr<Engine> engine, abi::OwnedContext verbs)
    : engine_(std::move(engine)), verbs_(std::move(verbs)) {
  const auto locked = lock();
  engine_->daemon();  // In a forked child, this is where it connects.
  async_events_ = &engine_->open_channel(EventChannel::Kind::kAsync);
  verbs_->async_fd = async_events_->fd();
  verbs_->num_comp_vectors = 1;
  abi::owner_of(verbs_.get()) = this;
}

Context::~Context() {
  const auto locked = lock();
  for (auto& [key, object] : objects_) object.reset();
}

void Context::close() {
  {
    const auto locked = lock();
    for (const auto& [key, object] : objects_) object->retire();
    for (const auto& [fd, channel] : completion_channels_) engine_->close_channel(*channel);
    engine_->close_channel(*async_events_);
  }
  ::close(std::exchange(verbs_->cmd_fd, -1));
  ::close(std::exchange(verbs_->async_fd, -1));
  if ((left_after_close_ = objects_.size()) == 0) delete this;
}

void Context::destroy(Object& object) {
  if (left_after_close_ != 0) {
    if (--left_after_close_ != 0) return;
    std::ignore = verbs_.release();  // libibverbs still uses its mutex after it destroys a CQ.
    delete this;
    return;
  }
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

}  // namespace ibemu::provider
