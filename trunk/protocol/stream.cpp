#include "trunk/protocol/stream.h"

#include <algorithm>
#include <cstring>

namespace ibemu::trunk {
namespace {

constexpr std::size_t kLengthSize = 4;

}  // namespace

bool StreamSender::push(std::string_view message) {
  const auto backlog = static_cast<std::size_t>(end() - acknowledged_);
  if (message.size() > kMaxMessageSize) return false;
  if (backlog + kLengthSize + message.size() > kMaxMessageBacklog) return false;
  std::array<std::uint8_t, kLengthSize> length{};
  store_be<kLengthSize>(length, 0, message.size());
  bytes_.append(length.begin(), length.end()).append(message);
  return true;
}

Bytes StreamSender::write(MutableBytes room, SerialNumber sequence) {
  const std::string_view piece =
      std::string_view{bytes_}.substr(next_ - start_, room.size() - SerialNumber::kSize);
  store_be<SerialNumber::kSize>(room, 0, next_.value);
  std::memcpy(&room[SerialNumber::kSize], piece.data(), piece.size());
  next_ = next_ + piece.size();
  latest_ = {.sequence = sequence + 1, .stream = next_};
  if (!checkpoint_) checkpoint_ = latest_;
  return room.first(SerialNumber::kSize + piece.size());
}

void StreamSender::acknowledge(Progress peer) {
  acknowledged_ = peer.stream;
  if (next_ - acknowledged_ < 0) next_ = acknowledged_;
  while (checkpoint_ && peer.sequence - checkpoint_->sequence >= 0) {
    if (peer.stream - checkpoint_->stream < 0) next_ = acknowledged_;
    checkpoint_ = next_ == acknowledged_ ? std::nullopt : std::optional{latest_};
  }
  // The buffer is compacted only once half of it is acknowledged, which keeps the total copying
  // linear.
  const auto done = static_cast<std::size_t>(acknowledged_ - start_);
  if (2 * done <= bytes_.size()) return;
  bytes_ = bytes_.substr(done);
  bytes_.shrink_to_fit();
  start_ = acknowledged_;
}

bool StreamReceiver::read(Bytes chunk, Listener& listener) {
  if (chunk.size() < SerialNumber::kSize) return false;
  if (SerialNumber{load_be<std::uint32_t>(chunk, 0)} != expected_) return true;
  const Bytes piece = chunk.subspan(SerialNumber::kSize);
  partial_.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  expected_ = expected_ + piece.size();

  std::string_view rest = partial_;
  while (rest.size() >= kLengthSize) {
    const std::size_t length = load_be<std::uint32_t>(bytes_of(rest), 0);
    if (length > kMaxMessageSize) return false;
    if (length > rest.size() - kLengthSize) break;
    listener.on_message(rest.substr(kLengthSize, length));
    rest.remove_prefix(kLengthSize + length);
  }
  if (rest.size() == partial_.size()) return true;
  partial_.erase(0, partial_.size() - rest.size());
  partial_.shrink_to_fit();
  return true;
}

}  // namespace ibemu::trunk
