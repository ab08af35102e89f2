#pragma once

#include <pthread.h>

#include "provider/engine/events/event_channel.h"

namespace ibemu::provider {

/// The events that an object has put on a channel. Destroying it must wait until the program has
/// acknowledged those that it has read (ibv_get_async_event(3)).
class EventAccount {
 public:
  /// The fields of the object in which libibverbs counts acknowledgements.
  struct Acknowledgements {
    pthread_mutex_t& mutex;
    pthread_cond_t& changed;
    const std::uint32_t& count;
  };

  /// With no channel, events go nowhere.
  EventAccount(EventChannel* channel, const void* element, Acknowledgements acknowledgements);

  // These need the engine's lock.
  void post(std::uint32_t type = 0);
  /// The program has read an event.
  void after_read();
  /// Takes back what the program has not read, and posts nothing more.
  void close();

  /// After close(), and without the lock.
  void await_acknowledgements() const;

 private:
  void forget_parents_events();

  transport::Use<EventChannel> channel_;
  std::uint64_t element_;
  Acknowledgements acknowledgements_;
  std::uint32_t posted_ = 0;
  unsigned generation_;
};

}  // namespace ibemu::provider
