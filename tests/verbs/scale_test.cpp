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

/// Many QPs of one peer, each connected to its twin at the other.
std::vector<std::pair<Owned<ibv_qp>, Owned<ibv_qp>>> connect_many(
    const Pair& pair, std::size_t count, const PeerOptions& options,
    const Tweak& tweak = [](auto&) {}) {
  const auto [lid_a, lid_b] = std::pair{pair.a.lid(), pair.b.lid()};
  const auto bring_up_towards = [&](ibv_qp* qp, Address peer) {
    ibv_qp_attr attributes = attributes_towards(peer);
    tweak(attributes);
    bring_up(qp, attributes);
  };
  std::vector<std::pair<Owned<ibv_qp>, Owned<ibv_qp>>> connections(count);
  for (auto& [ours, theirs] : connections) {
    ours = pair.a.create_qp(options);
    theirs = pair.b.create_qp(options);
    bring_up_towards(ours.get(), {lid_b, theirs->qp_num});
    bring_up_towards(theirs.get(), {lid_a, ours->qp_num});
  }
  return connections;
}

void fail_at_first_timeout(ibv_qp_attr& qp) {
  qp.timeout = 12;
  qp.retry_cnt = 0;
}

void post_on_each(Pair& pair, const auto& connections, ibv_wr_opcode opcode, std::uint32_t length) {
  for (const auto& [ours, theirs] : connections) {
    ibv_sge buffer = pair.a.sge(0, length);
    ibv_send_wr request = pair.a.request(opcode, &buffer, pair.b.remote());
    ibv_send_wr* bad = nullptr;
    must(ibv_post_send(ours.get(), &request, &bad));
  }
}

TEST(Scale, TenThousandConnectedQpsCarryTrafficAndCostLittle) {
  constexpr std::size_t kConnections = 10000;
  constexpr PeerOptions kSmall{.capacity = {1, 1, 1, 1, 0}, .cqe = kConnections};
  Pair pair{kSmall};
  auto& [a, b] = pair;

  const std::size_t heap_before = heap_in_use();
  const auto connections = connect_many(pair, kConnections, kSmall);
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

TEST(Scale, ABacklogOfManyTimeoutsCostsNoRetry) {
  constexpr std::size_t kConnections = 5000;
  constexpr PeerOptions kSmall{.capacity = {1, 1, 1, 1, 0}, .cqe = kConnections};
  Pair pair{kSmall};
  const auto connections = connect_many(pair, kConnections, kSmall, fail_at_first_timeout);
  post_on_each(pair, connections, IBV_WR_RDMA_READ, Peer::kMemory);
  for (std::size_t i = 0; i < kConnections; ++i) ASSERT_EQ(pair.a.status(), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.a.memory, pair.b.memory);
}

TEST(Scale, TensOfThousandsOfOverdueQpsDoNotKeepTheirAnswersOut) {
  constexpr std::size_t kConnections = 40000;
  constexpr PeerOptions kSmall{.capacity = {1, 1, 1, 1, 0}, .cqe = kConnections};
  Pair pair{kSmall};
  const auto connections = connect_many(pair, kConnections, kSmall, fail_at_first_timeout);
  post_on_each(pair, connections, IBV_WR_RDMA_WRITE, 8);
  for (std::size_t i = 0; i < kConnections; ++i) ASSERT_EQ(pair.a.status(), IBV_WC_SUCCESS);
}

TEST(Scale, DestroyedQpsTakeAlongTheirOwnEventsAndCompletionsAndNoOthers) {
  constexpr std::size_t kQps = 1000;
  constexpr PeerOptions kShared{.capacity = {1, 1, 1, 1, 0}, .cqe = kQps, .srq = true};
  Pair pair{kShared};
  Peer& peer = pair.a;
  auto connections = connect_many(pair, 3 * kQps / 2, kShared);
  // Each QP makes one flushed completion and one event.
  const auto fail = [&](ibv_qp* qp) {
    ibv_qp_attr error{.qp_state = IBV_QPS_ERR};
    must(ibv_modify_qp(qp, &error, IBV_QP_STATE));
    ibv_sge from = peer.sge(0, 8);
    ibv_send_wr send = peer.request(IBV_WR_SEND, &from);
    ibv_send_wr* bad = nullptr;
    must(ibv_post_send(qp, &send, &bad));
  };
  for (std::size_t i = 0; i < kQps; ++i) fail(connections[i].first.get());
  for (std::size_t i = 1; i < kQps; i += 2) connections[i].first.reset();
  // The CQ has room for these only because of what has been taken out of its middle.
  for (std::size_t i = kQps; i < connections.size(); ++i) fail(connections[i].first.get());
  for (std::size_t i = 0; i < connections.size(); i += 10) connections[i].first.reset();

  for (const auto& [qp, theirs] : connections) {
    if (!qp) continue;
    ASSERT_EQ(peer.completion().qp_num, qp->qp_num);
    ASSERT_EQ(peer.event().element.qp, qp.get());
  }
  EXPECT_TRUE(peer.is_quiet());
}

}  // namespace
}  // namespace ibemu::test
