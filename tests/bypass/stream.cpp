#include "tests/bypass/stream.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <random>

#include "tests/bypass/allocations.h"

namespace ibemu::test {
namespace {

constexpr std::uint32_t kSlotSize = 8192;

/// One end, in a process of its own.
class End {
 public:
  End(Stream::Board& board, Stream::Side side, ibv_qp_type type)
      : board_(board),
        side_(side),
        peer_("ibemu0", {.type = type,
                         .capacity = {Stream::kWindow, Stream::kWindow, 1, 1},
                         .cqe = Stream::kWindow}) {
    // Both ends make the same noise, and each message is its own piece of that.
    std::ranges::generate(peer_.memory, std::minstd_rand{});
    for (std::uint64_t message = 0; side == Stream::kReceiver && message < Stream::kWindow;
         ++message) {
      if (message == 0) peer_.connect({}, {}, IBV_QPS_INIT);
      offer(message);
    }
    board.addresses[side] = peer_.address();
    await([&] { return board.addresses[1 - side].load().qpn != 0; });
    peer_.connect(board.addresses[1 - side],
                  [&](ibv_qp_attr& qp) { qp.timeout = board.ack_timeout; });
    ++board.connected;
    await([&] { return board.connected == 2; });
  }

  [[noreturn]] void run() {
    while (true) {
      if (side_ == Stream::kSender) post();
      ibv_wc wc{};
      if (ibv_poll_cq(peer_.cq.get(), 1, &wc) != 1) continue;
      if (wc.status != IBV_WC_SUCCESS) ++board_.wrong;
      board_.allocations[side_] = allocations.load();
      if (side_ == Stream::kSender) ++board_.sent;
      if (side_ == Stream::kReceiver) check(wc);
    }
  }

 private:
  static std::size_t offset_of(std::uint64_t message) {
    return message * 7 % (Peer::kMemory - kSlotSize);
  }
  std::uint8_t* slot_of(std::uint64_t message) {
    return &slots_[message % Stream::kWindow * kSlotSize];
  }

  void offer(std::uint64_t message) {
    must(peer_.post_receive(
        {reinterpret_cast<std::uintptr_t>(slot_of(message)), kSlotSize, region_->lkey}));
  }

  void post() {
    const std::uint64_t done = std::min(board_.sent.load(), board_.received.load());
    for (; posted_ < std::min(board_.limit.load(), done + Stream::kWindow); ++posted_) {
      ibv_sge data = peer_.sge(offset_of(posted_), Stream::size_of(posted_));
      ibv_send_wr request = peer_.request(IBV_WR_SEND_WITH_IMM, &data);
      request.imm_data = static_cast<std::uint32_t>(posted_);
      must(peer_.post(request));
    }
  }

  void check(const ibv_wc& wc) {
    const std::uint64_t message = board_.received;
    if (wc.imm_data != static_cast<std::uint32_t>(message) ||
        wc.byte_len != Stream::size_of(message) ||
        std::memcmp(slot_of(message), &peer_.memory[offset_of(message)], wc.byte_len) != 0) {
      ++board_.wrong;
      ++board_.damaged;
    }
    offer(message + Stream::kWindow);
    ++board_.received;
  }

  Stream::Board& board_;
  Stream::Side side_;
  Peer peer_;
  std::vector<std::uint8_t> slots_ =
      std::vector<std::uint8_t>(std::size_t{Stream::kWindow} * kSlotSize);
  Owned<ibv_mr> region_ = own(ibv_reg_mr(peer_.pd.get(), slots_.data(), slots_.size(), kAllAccess));
  std::uint64_t posted_ = 0;
};

pid_t start(Stream::Board& board, Stream::Side side, ibv_qp_type type, const char* node) {
  const pid_t pid = os::checked(fork(), "fork");
  if (pid != 0) return pid;
  try {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv(ipc::kNodeVariable, node, /*overwrite=*/1);
    End{board, side, type}.run();
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "An end of a stream has failed: %s\n", failure.what());
  }
  ++board.wrong;
  _exit(EXIT_FAILURE);
}

}  // namespace

std::uint32_t Stream::size_of(std::uint64_t message) {
  return static_cast<std::uint32_t>(message * 2'654'435'761 % (message % 4 == 0 ? 64 : kSlotSize));
}

Stream::Stream(ibv_qp_type type, const char* from, const char* to, std::uint64_t limit,
               std::uint8_t ack_timeout)
    : board_(new(mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                      -1, 0)) Board{.ack_timeout = ack_timeout, .limit = limit}),
      pids_{start(*board_, kSender, type, from), start(*board_, kReceiver, type, to)} {
  await([&] { return board_->connected == 2; });
}

Stream::~Stream() {
  kill(kSender);
  kill(kReceiver);
  munmap(board_, sizeof(Board));
}

void Stream::kill(Side side) {
  if (pids_[side] == 0) return;
  ::kill(pids_[side], SIGKILL);
  waitpid(std::exchange(pids_[side], 0), nullptr, 0);
}

void Stream::stop(Side side) const {
  ::kill(pids_[side], SIGSTOP);
  waitpid(pids_[side], nullptr, WUNTRACED);
}

void Stream::send(std::uint64_t messages) const {
  board_->limit += messages;
  await([&] { return board_->sent == board_->limit; });
}

void Stream::deliver(std::uint64_t messages) const {
  send(messages);
  await([&] { return board_->received == board_->limit; });
}

ipc::Json Control::port(const std::string& name) {
  ipc::Json status = call("status");
  ipc::Json devices = std::move(status["switches"]);
  for (const ipc::Json& node : status["nodes"]) devices.push_back(node["adapters"][0]);
  for (const ipc::Json& device : devices) {
    for (const ipc::Json& each : device["ports"]) {
      if (each["name"] == name) return each;
    }
  }
  throw std::out_of_range(name);
}

void Control::add_fault(const char* kind, const char* target, const ipc::Json& options) {
  call("fault_add", {{"kind", kind}, {"target", target}, {"options", options}});
}

}  // namespace ibemu::test
