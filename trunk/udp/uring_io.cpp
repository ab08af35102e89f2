// One multishot request receives for as long as the kernel has buffers, so polling an idle socket
// makes no system call. Sends have a ring of their own, which keeps their completions apart.
#include <liburing.h>

#include <cstring>
#include <optional>
#include <system_error>

#include "trunk/udp/socket_io.h"

namespace ibemu::trunk {
namespace {

void check(int result, const char* what) {
  if (result < 0) throw std::system_error(-result, std::generic_category(), what);
}

struct Completion {
  int result;
  unsigned flags;
};

struct Uring : io_uring {
  /// The kernel finishes its work when this thread next enters it, and interrupts nothing.
  explicit Uring(unsigned entries) : io_uring{} {
    check(io_uring_queue_init(entries, this, IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG),
          "io_uring_setup");
  }
  Uring(const Uring&) = delete;
  ~Uring() { io_uring_queue_exit(this); }

  std::optional<Completion> take_completion() {
    io_uring_cqe* next = nullptr;
    if (io_uring_peek_cqe(this, &next) != 0) return std::nullopt;
    const Completion completion{next->res, next->flags};
    io_uring_cqe_seen(this, next);
    return completion;
  }
};

class UringIo final : public SocketIo {
 public:
  explicit UringIo(int socket) : socket_(socket) {
    io_uring_buf_reg registration{.ring_addr = reinterpret_cast<std::uintptr_t>(offers_.data()),
                                  .ring_entries = kBuffers};
    check(io_uring_register_buf_ring(&receives_, &registration, 0), "io_uring's buffer rings");
    for (unsigned id = 0; id < kBuffers; ++id) offer(id);
    ask_to_receive();
    check(io_uring_submit(&receives_), "io_uring_enter");
    // A kernel with no multishot recvmsg says so at once.
    if (io_uring_cqe* first = nullptr; io_uring_peek_cqe(&receives_, &first) == 0) {
      check(first->res, "io_uring's multishot recvmsg");
    }
  }

  /// A ring is torn down in the background. Till then the request would keep the address bound, and
  /// could write to the buffers.
  ~UringIo() override {
    io_uring_sync_cancel_reg all{.flags = IORING_ASYNC_CANCEL_ANY, .timeout = {-1, -1}};
    io_uring_register_sync_cancel(&receives_, &all);
  }

  int send(std::span<mmsghdr> messages) override {
    for (mmsghdr& message : messages) {
      io_uring_sqe* request = io_uring_get_sqe(&sends_);
      io_uring_prep_sendmsg(request, socket_, &message.msg_hdr, MSG_DONTWAIT);
      // Linking the requests keeps their order, and cancels all that follow a failure.
      if (&message != &messages.back()) request->flags |= IOSQE_IO_LINK;
    }
    int sent = 0;
    int error = 0;
    // None waits for room, so the first call completes them all unless it is interrupted.
    for (std::size_t left = messages.size(); left > 0;) {
      io_uring_submit_and_wait(&sends_, left);
      for (; const auto completion = sends_.take_completion(); --left) {
        if (completion->result >= 0) ++sent;
        if (completion->result < 0 && completion->result != -ECANCELED) error = completion->result;
      }
    }
    return sent > 0 ? sent : error;
  }

  void receive(const OnBatch& on_batch) override {
    for (unsigned count = 0; count < kBuffers; ++count) {
      const auto completion = receives_.take_completion();
      if (!completion) break;
      // The request ends when the buffers run out. Datagrams then wait in the socket.
      if ((completion->flags & IORING_CQE_F_MORE) == 0) ask_to_receive();
      if ((completion->flags & IORING_CQE_F_BUFFER) == 0) continue;
      const unsigned id = completion->flags >> IORING_CQE_BUFFER_SHIFT;
      unpack(buffers_[id], completion->result, on_batch);
      offer(id);
    }
    // A kernel that is short of memory leaves the request in the queue, for the next time.
    if (io_uring_sq_ready(&receives_) > 0) io_uring_submit(&receives_);
  }

  int descriptor() const override { return receives_.ring_fd; }

 private:
  static constexpr unsigned kBuffers = 16;
  // The ring must start on a page, and no page size is larger than this.
  static constexpr std::size_t kPageSize = 65536;
  /// The control message comes after the name, and must be aligned.
  static constexpr socklen_t kNameSize = round_up(sizeof(UdpAddress), alignof(cmsghdr));

  struct alignas(cmsghdr) Buffer
      : std::array<std::uint8_t, sizeof(io_uring_recvmsg_out) + kNameSize + sizeof(BatchControl) +
                                     kMaxBatchSize> {};

  void ask_to_receive() {
    io_uring_sqe* request = io_uring_get_sqe(&receives_);
    io_uring_prep_recvmsg_multishot(request, socket_, &layout_, 0);
    request->flags |= IOSQE_BUFFER_SELECT;
    request->buf_group = 0;
  }

  void offer(unsigned id) {
    static_assert(offsetof(io_uring_buf_ring, bufs) == 0, "C++ misplaces this header's array");
    auto* ring = reinterpret_cast<io_uring_buf_ring*>(offers_.data());
    io_uring_buf_ring_add(ring, buffers_[id].data(), sizeof(Buffer), id,
                          io_uring_buf_ring_mask(kBuffers), 0);
    io_uring_buf_ring_advance(ring, 1);
  }

  void unpack(Buffer& buffer, int size, const OnBatch& on_batch) {
    io_uring_recvmsg_out* message = io_uring_recvmsg_validate(buffer.data(), size, &layout_);
    if (message == nullptr) return;
    UdpAddress source{};
    std::memcpy(&source, io_uring_recvmsg_name(message), sizeof source);
    const Bytes bytes{static_cast<std::uint8_t*>(io_uring_recvmsg_payload(message, &layout_)),
                      io_uring_recvmsg_payload_length(message, size, &layout_)};
    on_batch(Batch::received(source, bytes, io_uring_recvmsg_cmsg_firsthdr(message, &layout_)));
  }

  alignas(kPageSize) std::array<io_uring_buf, kBuffers> offers_{};
  std::array<Buffer, kBuffers> buffers_;
  msghdr layout_{.msg_namelen = kNameSize, .msg_controllen = sizeof(BatchControl)};
  int socket_;
  Uring sends_{kMaxBatches};
  Uring receives_{kBuffers};
};

}  // namespace

std::unique_ptr<SocketIo> make_uring_io(int socket) { return std::make_unique<UringIo>(socket); }

}  // namespace ibemu::trunk
