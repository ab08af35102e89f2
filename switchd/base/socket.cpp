#include "switchd/base/socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

namespace ibemu::switchd {

os::FileDescriptor copy_of(const os::FileDescriptor& fd) {
  return os::FileDescriptor{fcntl(fd.get(), F_DUPFD_CLOEXEC, 0)};
}

Socket::Socket(EventLoop& loop, os::FileDescriptor socket, Quotas::Claim claim)
    : claim_(std::move(claim)), socket_(std::move(socket)), watch_(loop, socket_.get()) {}

void Socket::send(Bytes message, os::Descriptors descriptors) {
  if (!claim_.add_unread(message.size())) return hang_up();
  queue_.push_back({{message.begin(), message.end()}, std::move(descriptors)});
  if (queue_.size() == 1) flush();
}

bool Socket::hung_up() const {
  pollfd state{.fd = fd()};
  return poll(&state, 1, 0) > 0;
}

void Socket::flush() {
  while (!queue_.empty()) {
    Message& message = queue_.front();
    const ssize_t sent = os::send_with(fd(), Bytes{message.bytes}.subspan(message.sent),
                                       message.descriptors, MSG_DONTWAIT);
    if (sent < 0 && errno == EAGAIN) return watch_.when_writable([this] { flush(); });
    // Whatever the cause, the other end must not wait for the rest.
    if (sent < 0) return hang_up();
    message.descriptors.clear();
    message.sent += static_cast<std::size_t>(sent);
    if (message.sent == message.bytes.size()) pop();
  }
}

void Socket::pop() {
  claim_.remove_unread(queue_.front().bytes.size());
  queue_.pop_front();
}

void Socket::hang_up() {
  shutdown(fd(), SHUT_RDWR);
  while (!queue_.empty()) pop();
}

}  // namespace ibemu::switchd
