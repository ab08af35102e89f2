#include "trunk/udp/socket_io.h"

#include <netinet/udp.h>

#include <cerrno>
#include <cstring>

namespace ibemu::trunk {
namespace {

class PlainIo final : public SocketIo {
 public:
  explicit PlainIo(int socket) : socket_(socket) {
    for (std::size_t i = 0; i < kBurst; ++i) prepare(i);
  }

  int send(std::span<mmsghdr> messages) override {
    const int count = sendmmsg(socket_, messages.data(), messages.size(), MSG_DONTWAIT);
    return count < 0 ? -errno : count;
  }

  void receive(const OnBatch& on_batch) override {
    const int count = recvmmsg(socket_, messages_.data(), kBurst, MSG_DONTWAIT, nullptr);
    for (int i = 0; i < count; ++i) {
      const Slot& slot = slots_[i];
      on_batch(Batch::received(slot.source, Bytes{slot.bytes}.first(messages_[i].msg_len),
                               CMSG_FIRSTHDR(&messages_[i].msg_hdr)));
      prepare(i);
    }
  }

  int descriptor() const override { return socket_; }

 private:
  static constexpr std::size_t kBurst = 16;

  struct Slot {
    UdpAddress source;
    BatchControl control;
    iovec vector;
    std::array<std::uint8_t, kMaxBatchSize> bytes;
  };

  void prepare(std::size_t index) {
    Slot& slot = slots_[index];
    slot.vector = {slot.bytes.data(), slot.bytes.size()};
    messages_[index].msg_hdr = {.msg_name = &slot.source,
                                .msg_namelen = sizeof slot.source,
                                .msg_iov = &slot.vector,
                                .msg_iovlen = 1,
                                .msg_control = slot.control.data(),
                                .msg_controllen = slot.control.size()};
  }

  int socket_;
  std::array<mmsghdr, kBurst> messages_;
  std::array<Slot, kBurst> slots_;
};

}  // namespace

Batch Batch::received(const UdpAddress& source, Bytes bytes, const cmsghdr* control) {
  int size = 0;
  if (control != nullptr && control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO) {
    std::memcpy(&size, CMSG_DATA(control), sizeof size);
  }
  return {source, bytes, size > 0 ? size : bytes.size()};
}

std::unique_ptr<SocketIo> make_plain_io(int socket) { return std::make_unique<PlainIo>(socket); }

}  // namespace ibemu::trunk
