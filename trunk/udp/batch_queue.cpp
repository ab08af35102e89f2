#include "trunk/udp/batch_queue.h"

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
constexpr std::size_t kFullBatches = 2;

}  // namespace

BatchQueue::BatchQueue(std::size_t datagram_size, UdpAddress& destination)
    : datagram_size_(datagram_size),
      destination_(destination),
      max_length_(std::min(kMaxSegments, kMaxPayload / datagram_size)),
      bytes_(kFullBatches * max_length_ * datagram_size) {}

MutableBytes BatchQueue::reserve() {
  if (end_ == kMaxBatches || bytes_.size() - used_ < datagram_size_) return {};
  return MutableBytes{bytes_}.subspan(used_, datagram_size_);
}

void BatchQueue::commit(std::size_t size) {
  last_batch_takes(size) ? extend_batch(size) : start_batch(size);
  used_ += size;
}

bool BatchQueue::last_batch_takes(std::size_t size) const {
  if (is_empty()) return false;
  const Entry& batch = entries_[end_ - 1];
  const bool all_are_full = batch.bytes.iov_len == batch.length * batch.datagram_size;
  return all_are_full && size <= batch.datagram_size && batch.length < max_length_;
}

void BatchQueue::start_batch(std::size_t size) {
  Entry& batch = entries_[end_];
  batch = {.bytes = {&bytes_[used_], size}, .datagram_size = size, .length = 1};
  messages_[end_++].msg_hdr = {.msg_name = &destination_,
                               .msg_namelen = sizeof destination_,
                               .msg_iov = &batch.bytes,
                               .msg_iovlen = 1};
}

void BatchQueue::extend_batch(std::size_t size) {
  Entry& batch = entries_[end_ - 1];
  batch.bytes.iov_len += size;
  if (++batch.length > 2) return;

  const auto segment_size = static_cast<std::uint16_t>(batch.datagram_size);
  msghdr& message = messages_[end_ - 1].msg_hdr;
  message.msg_control = batch.control.data();
  message.msg_controllen = CMSG_SPACE(sizeof segment_size);
  cmsghdr* control = CMSG_FIRSTHDR(&message);
  control->cmsg_len = CMSG_LEN(sizeof segment_size);
  control->cmsg_level = SOL_UDP;
  control->cmsg_type = UDP_SEGMENT;
  std::memcpy(CMSG_DATA(control), &segment_size, sizeof segment_size);
}

std::size_t BatchQueue::pop(std::size_t count) {
  std::size_t datagrams = 0;
  for (; count > 0; --count) datagrams += entries_[first_++].length;
  if (is_empty()) first_ = end_ = used_ = 0;
  return datagrams;
}

}  // namespace ibemu::trunk
