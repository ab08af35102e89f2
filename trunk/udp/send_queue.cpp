#include "trunk/udp/send_queue.h"

#include <netinet/udp.h>

#include <algorithm>
#include <cstring>

namespace ibemu::trunk {
namespace {

/// These are the kernel's limits on one send: the segments, and the payload of an IPv4 packet.
constexpr std::size_t kMaxSegments = 64;
constexpr std::size_t kMaxPayload = 65507;
/// The buffer holds this many full batches. More would not fit in the cache, and would keep the
/// peer waiting while they are filled.
constexpr std::size_t kFullTrains = 2;

}  // namespace

SendQueue::SendQueue(std::size_t datagram_size, SocketAddress& destination)
    : datagram_size_(datagram_size),
      destination_(destination),
      max_length_(std::min(kMaxSegments, kMaxPayload / datagram_size)),
      bytes_(kFullTrains * max_length_ * datagram_size) {}

MutableBytes SendQueue::reserve() {
  if (end_ == kMaxTrains || bytes_.size() - used_ < datagram_size_) return {};
  return MutableBytes{bytes_}.subspan(used_, datagram_size_);
}

void SendQueue::commit(std::size_t size) {
  last_train_takes(size) ? extend_train(size) : start_train(size);
  used_ += size;
}

bool SendQueue::last_train_takes(std::size_t size) const {
  if (is_empty()) return false;
  const Entry& train = entries_[end_ - 1];
  const bool all_are_full = train.bytes.iov_len == train.length * train.datagram_size;
  return all_are_full && size <= train.datagram_size && train.length < max_length_;
}

void SendQueue::start_train(std::size_t size) {
  Entry& train = entries_[end_];
  train = {.bytes = {&bytes_[used_], size}, .datagram_size = size, .length = 1};
  messages_[end_++].msg_hdr = {.msg_name = &destination_,
                               .msg_namelen = sizeof destination_,
                               .msg_iov = &train.bytes,
                               .msg_iovlen = 1};
}

void SendQueue::extend_train(std::size_t size) {
  Entry& train = entries_[end_ - 1];
  train.bytes.iov_len += size;
  if (++train.length > 2) return;

  const auto segment_size = static_cast<std::uint16_t>(train.datagram_size);
  msghdr& message = messages_[end_ - 1].msg_hdr;
  message.msg_control = train.control.data();
  message.msg_controllen = CMSG_SPACE(sizeof segment_size);
  cmsghdr* control = CMSG_FIRSTHDR(&message);
  control->cmsg_len = CMSG_LEN(sizeof segment_size);
  control->cmsg_level = SOL_UDP;
  control->cmsg_type = UDP_SEGMENT;
  std::memcpy(CMSG_DATA(control), &segment_size, sizeof segment_size);
}

std::size_t SendQueue::pop(std::size_t count) {
  std::size_t datagrams = 0;
  for (; count > 0; --count) datagrams += entries_[first_++].length;
  if (is_empty()) first_ = end_ = used_ = 0;
  return datagrams;
}

}  // namespace ibemu::trunk
