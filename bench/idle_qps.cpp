// What idle QPs add to ibv_poll_cq. Run it under `ibemu run`.
//
// Each round times a loop that posts to a QP in Error and polls the flushed completion, and one
// poll that finds nothing and so looks at the rings and timers. Rounds with and without the idle
// QPs take turns.
#include <cstdio>
#include <vector>

#include "bench/program.h"
#include "tests/verbs/peer.h"

namespace {

using namespace ibemu::bench;
using namespace ibemu::test;

constexpr int kIdleQps = 10000;
constexpr int kPolls = 100000;
constexpr int kRounds = 9;

double nanoseconds_per_loop(Peer& peer) {
  const double start = seconds_now();
  ibv_wc wc{};
  for (int i = 0; i < kPolls; ++i) {
    must(peer.post_receive(peer.sge(0, 8)));
    while (ibv_poll_cq(peer.cq.get(), 1, &wc) != 0) {
    }
  }
  return (seconds_now() - start) * 1e9 / kPolls;
}

}  // namespace

int main() try {
  Peer peer{"ibemu0"};
  peer.connect(peer.address());
  must(peer.move_to(IBV_QPS_ERR));
  std::vector<double> alone;
  std::vector<double> crowded;
  for (int round = 0; round < kRounds; ++round) {
    alone.push_back(nanoseconds_per_loop(peer));
    std::vector<Owned<ibv_qp>> idle(kIdleQps);
    for (Owned<ibv_qp>& qp : idle) {
      qp = peer.create_qp();
      bring_up(qp.get(), attributes_towards({peer.lid(), qp->qp_num}));
    }
    crowded.push_back(nanoseconds_per_loop(peer));
  }
  std::printf("ibv_poll_cq loop: %.0f ns alone, %.0f ns beside %d idle QPs (%.2fx)\n",
              median(alone), median(crowded), kIdleQps, median(crowded) / median(alone));
} catch (const std::exception& failure) {
  std::fprintf(stderr, "idle_qps: %s\n", failure.what());
  return 1;
}
