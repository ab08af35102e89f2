// One member of a team in which each sends 16 KiB to every other, round after round, by RC SEND.
// Usage: all_to_all FILE RANK SIZE ROUNDS GATE
//
// Every word that arrives is checked. When the whole team is done, each member prints as JSON the
// seconds that the team has taken, and then waits at the gate.
#include <array>

#include "bench/program.h"
#include "bench/team.h"

namespace ibemu::bench {
namespace {

using Message = std::array<std::uint64_t, 2048>;

/// No two words of a run are alike.
std::uint64_t first_word(std::uint64_t round, std::uint64_t from, std::uint64_t to) {
  return ((round * Team::kMaxSize + from) * Team::kMaxSize + to) * std::tuple_size_v<Message>;
}

class Member {
 public:
  explicit Member(Team& team)
      : rank_(team.rank()),
        mailboxes_(team.size()),
        region_(test::own(ibv_reg_mr(adapter_.pd.get(), mailboxes_.data(),
                                     std::span{mailboxes_}.size_bytes(), test::kAllAccess))) {
    // Each starts with its own neighbour, so that they do not all turn to one at once.
    for (unsigned step = 1; step < team.size(); ++step) {
      partners_.push_back((rank_ + step) % team.size());
    }
    qps_ = team.connect(adapter_, partners_, kOptions);
    for (const unsigned partner : partners_) {
      for (Message& inbox : mailboxes_[partner].in) expect(partner, inbox);
    }
  }

  void exchange(unsigned round) {
    for (const unsigned partner : partners_) send(round, partner);
    std::size_t& arrived = arrived_[round % 2];
    while (unacknowledged_ > 0 || arrived < partners_.size()) poll();
    arrived = 0;
  }

 private:
  static constexpr test::PeerOptions kOptions{.capacity = {1, 2, 1, 1, 0},
                                              .cqe = 3 * Team::kMaxSize};

  struct Mailbox {
    Message out;
    std::array<Message, 2> in;  ///< For even and odd rounds: a partner may be one round ahead.
    unsigned rounds_received;
  };

  ibv_sge sge(const Message& message) const {
    return {reinterpret_cast<std::uintptr_t>(message.data()), sizeof message, region_->lkey};
  }

  void expect(unsigned partner, Message& inbox) {
    post_receive(qps_[partner].get(), sge(inbox), partner);
  }

  void send(unsigned round, unsigned partner) {
    Message& outbox = mailboxes_[partner].out;
    for (std::uint64_t next = first_word(round, rank_, partner); auto& word : outbox) word = next++;
    post_send(qps_[partner].get(), sge(outbox));
    ++unacknowledged_;
  }

  void receive(unsigned partner) {
    const unsigned round = mailboxes_[partner].rounds_received++;
    Message& inbox = mailboxes_[partner].in[round % 2];
    for (std::uint64_t next = first_word(round, partner, rank_); const auto word : inbox) {
      require(word == next++, "a message has the wrong data");
    }
    expect(partner, inbox);
    ++arrived_[round % 2];
  }

  void poll() {
    const ibv_wc wc = spin_for_completion(adapter_.cq.get());
    if (wc.opcode == IBV_WC_SEND) {
      --unacknowledged_;
    } else {
      receive(static_cast<unsigned>(wc.wr_id));
    }
  }

  unsigned rank_;
  test::Peer adapter_{"ibemu0", kOptions};
  std::vector<Mailbox> mailboxes_;  ///< By rank.
  Owned<ibv_mr> region_;
  std::vector<unsigned> partners_;
  std::vector<Owned<ibv_qp>> qps_;
  std::size_t unacknowledged_ = 0;
  std::array<std::size_t, 2> arrived_{};
};

void run(Team team, unsigned rounds, const char* gate) {
  Member member{team};
  team.barrier();
  const double start = seconds_now();
  for (unsigned round = 0; round < rounds; ++round) member.exchange(round);
  team.barrier();
  std::printf("{\"seconds\": %.6f}\n", seconds_now() - start);
  pass_gate(gate);
}

}  // namespace
}  // namespace ibemu::bench

int main(int argc, char** argv) try {
  using namespace ibemu::bench;
  require(argc == 6, "usage: all_to_all FILE RANK SIZE ROUNDS GATE");
  run({argv[1], number(argv[2]), number(argv[3])}, number(argv[4]), argv[5]);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "all_to_all: %s\n", failure.what());
  return 1;
}
