// One member of a ring of processes that pass a token by RC SEND, all polling without a pause.
// Usage: token_ring FILE RANK SIZE LAPS
//
// The token counts its hops, and each member checks it. Rank 0 times every lap after a tenth as
// many to warm up, and prints the microseconds a hop as JSON.
#include <algorithm>
#include <array>
#include <numeric>

#include "bench/program.h"
#include "bench/team.h"

namespace ibemu::bench {
namespace {

using Token = std::uint64_t;

class Member {
 public:
  explicit Member(Team& team) {
    const unsigned previous = (team.rank() + team.size() - 1) % team.size();
    const unsigned next = (team.rank() + 1) % team.size();
    qps_ = team.connect(adapter_, std::array{previous, next}, kOptions);
    from_ = qps_[previous].get();
    to_ = qps_[next].get();
    // With a spare one, the next can be posted after the token has been passed on.
    expect();
    expect();
  }

  void pass(Token token) {
    while (unacknowledged_ == kOptions.capacity.max_send_wr) poll();
    adapter_.word(kOutbox) = token;
    post_send(to_, adapter_.sge(kOutbox, sizeof token), IBV_SEND_INLINE);
    ++unacknowledged_;
    while (expected_ < kOptions.capacity.max_recv_wr) expect();
  }

  void take(Token token) {
    while (arrived_ == 0) poll();
    --arrived_;
    require(adapter_.word(kInbox) == token, "the token has the wrong count");
  }

  void finish() {
    while (unacknowledged_ > 0) poll();
  }

 private:
  static constexpr test::PeerOptions kOptions{.capacity = {16, 2, 1, 1, sizeof(Token)}};
  static constexpr std::size_t kInbox = 0;
  static constexpr std::size_t kOutbox = 64;

  void expect() {
    post_receive(from_, adapter_.sge(kInbox, sizeof(Token)), 0);
    ++expected_;
  }

  void poll() {
    if (spin_for_completion(adapter_.cq.get()).opcode == IBV_WC_SEND) {
      --unacknowledged_;
    } else {
      --expected_;
      ++arrived_;
    }
  }

  test::Peer adapter_{"ibemu0", kOptions};
  std::vector<Owned<ibv_qp>> qps_;
  ibv_qp* from_ = nullptr;
  ibv_qp* to_ = nullptr;
  unsigned unacknowledged_ = 0;
  unsigned expected_ = 0;
  unsigned arrived_ = 0;
};

/// Returns the microseconds a hop of each lap.
std::vector<double> lead(Member& member, const Team& team, unsigned laps) {
  std::vector<double> hops(laps);
  double start = seconds_now();
  for (Token token = 0; double& hop : hops) {
    member.pass(token + 1);
    token += team.size();
    member.take(token);
    const double end = seconds_now();
    hop = (end - std::exchange(start, end)) * 1e6 / team.size();
  }
  return hops;
}

void follow(Member& member, const Team& team, unsigned laps) {
  for (Token lap = 0; lap < laps; ++lap) {
    const Token token = lap * team.size() + team.rank();
    member.take(token);
    member.pass(token + 1);
  }
}

void print_figures(std::span<double> hops) {
  std::ranges::sort(hops);
  const double mean = std::reduce(hops.begin(), hops.end()) / static_cast<double>(hops.size());
  std::printf("{\"mean\": %.4f, \"median\": %.4f, \"p99\": %.4f}\n", mean, hops[hops.size() / 2],
              hops[hops.size() * 99 / 100]);
}

void run(Team team, unsigned laps) {
  require(team.size() >= 3 && laps > 0, "a ring needs three members and a lap");
  const unsigned all_laps = laps + laps / 10;
  Member member{team};
  team.barrier();
  if (team.rank() == 0) {
    std::vector<double> hops = lead(member, team, all_laps);
    print_figures(std::span{hops}.last(laps));
  } else {
    follow(member, team, all_laps);
  }
  member.finish();
  team.barrier();
}

}  // namespace
}  // namespace ibemu::bench

int main(int argc, char** argv) try {
  using namespace ibemu::bench;
  require(argc == 5, "usage: token_ring FILE RANK SIZE LAPS");
  run({argv[1], number(argv[2]), number(argv[3])}, number(argv[4]));
} catch (const std::exception& failure) {
  std::fprintf(stderr, "token_ring: %s\n", failure.what());
  return 1;
}
