#include "provider/engine/event_channel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "link/unix_socket.h"

namespace ibemu::provider {

namespace {

/// The smallest that Linux allows, which holds a few events: withdraw() has to read them all back.
std::pair<link::FileDescriptor, link::FileDescriptor> small_socket_pair() {
  auto ends = link::socket_pair(SOCK_SEQPACKET);
  const int size = 0;
  link::checked(setsockopt(ends.second.get(), SOL_SOCKET, SO_SNDBUF, &size, sizeof size),
                "setsockopt");
  return ends;
}

}  // namespace

EventChannel::EventChannel(Kind kind) : kind_(kind) {
  auto [reader, writer] = small_socket_pair();
  writer_ = PrivateSocket{std::move(writer)};
  reader_ = SocketName{reader.release()};
}

MutableBytes EventChannel::record_of(Event& event) const {
  return {reinterpret_cast<std::uint8_t*>(&event),
          kind_ == Kind::kAsync ? sizeof event : sizeof event.element};
}

void EventChannel::post(std::uint64_t element, std::uint32_t type) {
  waiting_.push_back({.element = element, .type = type});
  if (waiting_.size() == 1) flush();
}

void EventChannel::flush() {
  while (!waiting_.empty() && writer_.send(record_of(waiting_.front()))) waiting_.pop_front();
}

unsigned EventChannel::withdraw(std::uint64_t element) {
  std::deque<Event> unread;
  for (Event event; reader_.receive(record_of(event)) != 0;) unread.push_back(event);
  waiting_.insert(waiting_.begin(), unread.begin(), unread.end());
  const auto count =
      std::erase_if(waiting_, [&](const Event& event) { return event.element == element; });
  flush();
  return static_cast<unsigned>(count);
}

/// The inherited socket holds the parent's events, so a new one takes over its number.
void EventChannel::reopen() {
  waiting_.clear();
  ++generation_;
  if (!reader_.is_current()) return;
  auto [reader, writer] = small_socket_pair();
  link::checked(fcntl(reader.get(), F_SETFL, fcntl(fd(), F_GETFL)), "fcntl");
  reader_ = SocketName{link::checked(dup3(reader.get(), fd(), O_CLOEXEC), "dup3")};
  writer_ = PrivateSocket{std::move(writer)};
}

}  // namespace ibemu::provider
