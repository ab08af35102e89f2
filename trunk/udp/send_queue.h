#pragma once

#include "trunk/udp/socket_io.h"

namespace ibemu::trunk {

/// Datagrams that wait to be sent, coupled into trains.
class SendQueue {
 public:
  /// `destination` is read when they are sent.
  SendQueue(std::size_t datagram_size, SocketAddress& destination);

  /// Room for a datagram, or nothing until the queue has emptied.
  MutableBytes reserve();
  void commit(std::size_t size);

  bool is_empty() const { return first_ == end_; }
  std::span<mmsghdr> messages() { return std::span{messages_}.subspan(first_, end_ - first_); }
  /// Removes messages from the front. Returns how many datagrams they held.
  std::size_t pop(std::size_t count);

  /// From now on every datagram goes by itself.
  void stop_coupling() { max_length_ = 1; }

 private:
  struct Entry {
    iovec bytes;
    TrainControl control;
    std::size_t datagram_size;
    std::size_t length;  ///< In datagrams.
  };

  bool last_train_takes(std::size_t size) const;
  void start_train(std::size_t size);
  void extend_train(std::size_t size);

  std::size_t datagram_size_;
  SocketAddress& destination_;
  std::size_t max_length_;
  std::vector<std::uint8_t> bytes_;
  std::size_t used_ = 0;
  std::array<Entry, kMaxTrains> entries_{};
  std::array<mmsghdr, kMaxTrains> messages_{};
  std::size_t first_ = 0;
  std::size_t end_ = 0;
};

}  // namespace ibemu::trunk
