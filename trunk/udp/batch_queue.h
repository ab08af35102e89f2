#pragma once

#include "trunk/udp/socket_io.h"

namespace ibemu::trunk {

/// The datagrams that wait to be sent on a UDP socket, in one buffer. Consecutive datagrams of one
/// size are joined into batches for segmentation offload. It makes no system call and has no lock.
class BatchQueue {
 public:
  /// The messages point at `destination`, so it must outlive the queue, and a change to it
  /// redirects them.
  BatchQueue(std::size_t datagram_size, UdpAddress& destination);

  /// Returns a buffer for one datagram. Once the queue is full, it returns an empty span until all
  /// is popped.
  MutableBytes reserve();
  /// Queues the first `size` bytes of the last reservation.
  void commit(std::size_t size);

  bool is_empty() const { return first_ == end_; }
  /// Returns the queued batches, in the form that sendmmsg() takes.
  std::span<mmsghdr> messages() { return std::span{messages_}.subspan(first_, end_ - first_); }
  /// Removes messages from the front. Returns how many datagrams they held.
  std::size_t pop(std::size_t count);

  /// Makes each later datagram a message of its own, for a kernel or a route that cannot segment.
  void stop_batching() { max_length_ = 1; }

 private:
  struct Entry {
    iovec bytes;
    BatchControl control;
    std::size_t datagram_size;
    std::size_t length;  ///< The number of datagrams in the batch.
  };

  bool last_batch_takes(std::size_t size) const;
  void start_batch(std::size_t size);
  void extend_batch(std::size_t size);

  std::size_t datagram_size_;
  UdpAddress& destination_;
  std::size_t max_length_;
  std::vector<std::uint8_t> bytes_;
  std::size_t used_ = 0;
  std::array<Entry, kMaxBatches> entries_{};
  std::array<mmsghdr, kMaxBatches> messages_{};
  std::size_t first_ = 0;
  std::size_t end_ = 0;
};

}  // namespace ibemu::trunk
