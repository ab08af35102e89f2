#include <gtest/gtest.h>
#include <malloc.h>

#include "tests/verbs/peer.h"

#ifdef __SANITIZE_ADDRESS__
// NOLINTNEXTLINE(bugprone-reserved-identifier): GCC has no header for it.
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace ibemu::test {
namespace {

std::size_t heap_in_use() {
#ifdef __SANITIZE_ADDRESS__
  return __sanitizer_get_current_allocated_bytes();
#else
  return mallinfo2().uordblks;
#endif
}

TEST(Scale, TenThousandConnectedQpsCarryTrafficAndCostLittle) {
  constexpr std::size_t kConnections = 10000;
  constexpr PeerOptions kSmall{.capacity = {1, 1, 1, 1, 0}, .cqe = kConnections};
  Pair pair{kSmall};
  auto& [a, b] = pair;
  const auto [lid_a, lid_b] = std::pair{a.lid(), b.lid()};
  std::vector<std::pair<Owned<ibv_qp>, Owned<ibv_qp>>> connections(kConnections);

  const std::size_t heap_before = heap_in_use();
  for (auto& [ours, theirs] : connections) {
    ours = a.create_qp(kSmall);
    theirs = b.create_qp(kSmall);
    bring_up(ours.get(), attributes_towards({lid_b, theirs->qp_num}));
    bring_up(theirs.get(), attributes_towards({lid_a, ours->qp_num}));
  }
  const std::size_t bytes_each = (heap_in_use() - heap_before) / (2 * kConnections);
  RecordProperty("bytes_per_qp", static_cast<int>(bytes_each));
  EXPECT_GT(bytes_each, sizeof(ibv_qp));
  EXPECT_LT(bytes_each, 4096);

  std::ranges::fill(b.memory, 0);
  for (std::size_t i = 0; i < kConnections; ++i) {
    ibv_sge from = a.sge(4 * i, 4);
    ibv_sge to = b.sge(4 * i, 4);
    ibv_recv_wr receive{.wr_id = i, .sg_list = &to, .num_sge = 1};
    ibv_send_wr send = a.request(IBV_WR_SEND, &from);
    ibv_recv_wr* bad_receive = nullptr;
    ibv_send_wr* bad_send = nullptr;
    must(ibv_post_recv(connections[i].second.get(), &receive, &bad_receive));
    must(ibv_post_send(connections[i].first.get(), &send, &bad_send));
  }
  for (std::size_t i = 0; i < kConnections; ++i) {
    ASSERT_EQ(a.status(), IBV_WC_SUCCESS);
    const ibv_wc wc = b.completion();
    ASSERT_EQ(wc.status, IBV_WC_SUCCESS);
    ASSERT_EQ(wc.qp_num, connections[wc.wr_id].second->qp_num);
  }
  EXPECT_TRUE(std::equal(a.memory.begin(), a.memory.begin() + 4 * kConnections, b.memory.begin()));
}

}  // namespace
}  // namespace ibemu::test
