#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "tests/sim/endpoint.h"
#include "tests/sim/simulation.h"
#include "topology/load.h"

namespace ibemu::sim {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr std::uint32_t kMessageSize = 1 << 20;

/// One RDMA WRITE between two nodes.
struct Transfer {
  Transfer(Node& from, Node& to, const Connection& connection, std::uint32_t size = kMessageSize)
      : source(from, size), target(to, size) {
    connect(source, target, connection);
    std::ranges::fill(source.memory, from.lid().value);
    source.post(IBV_WR_RDMA_WRITE, source.sge(0, size), target.remote(0));
  }

  Endpoint source;
  Endpoint target;
};

Topology without_lifetimes(std::string_view generator) {
  Topology topology = generate_topology(generator);
  topology.subnet_manager.lifetime = 20;
  return topology;
}

TEST(Congestion, ASevenToOneIncastStallsOnCreditsAndDropsNothing) {
  Simulation simulation{"star:8"};
  Node& sink = simulation.node(7);
  sink.receive_budget = 1;
  std::deque<Transfer> transfers;
  for (std::size_t i = 0; i < 7; ++i) {
    // With no retries, one lost packet would show.
    transfers.emplace_back(simulation.node(i), sink,
                           Connection{.mtu = IBV_MTU_4096, .retry_count = 0});
  }

  simulation.settle();

  for (Transfer& transfer : transfers) {
    EXPECT_THAT(transfer.source.statuses(), ElementsAre(IBV_WC_SUCCESS));
    EXPECT_TRUE(transfer.target.memory == transfer.source.memory);
    const fabric::PortCounters sender = simulation.fabric.counters(transfer.source.node.port());
    EXPECT_GT(sender.credit_stalls, 0);
    EXPECT_EQ(sender.xmit_data_packets, kMessageSize / 4096);
  }
  EXPECT_EQ(simulation.fabric_drops(), 0);
  EXPECT_THAT(sink.drops.counts, Each(0));
}

TEST(Congestion, ASenderThatNeverGetsCreditRunsOutOfRetries) {
  Simulation simulation{without_lifetimes("star:2")};
  simulation.node(1).receive_budget = 0;
  Transfer blocker{simulation.node(0), simulation.node(1), {.timeout = 0}};
  simulation.settle();
  const auto sent = simulation.fabric.counters(simulation.node(0).port()).xmit_data_packets;

  Transfer starved{simulation.node(0), simulation.node(1), {}};
  simulation.settle();

  EXPECT_EQ(simulation.fabric.counters(simulation.node(0).port()).xmit_data_packets, sent);
  EXPECT_THAT(starved.source.statuses(), ElementsAre(IBV_WC_RETRY_EXC_ERR));
  EXPECT_THAT(blocker.source.statuses(), ElementsAre());
}

TEST(Congestion, AStalledVlBlocksNoOther) {
  Simulation simulation{without_lifetimes("star:3")};
  simulation.node(1).receive_budget = 0;
  Transfer stalled{simulation.node(0), simulation.node(1), {.timeout = 0}};
  simulation.settle();

  Transfer same_vl{simulation.node(0), simulation.node(2), {.timeout = 0}};
  Transfer other_vl{simulation.node(0), simulation.node(2), {.timeout = 0, .sl = 1}};
  simulation.settle();

  EXPECT_THAT(same_vl.source.statuses(), ElementsAre());
  EXPECT_THAT(other_vl.source.statuses(), ElementsAre(IBV_WC_SUCCESS));
}

TEST(Congestion, WaitingBehindOtherQpsCostsNoRetry) {
  Simulation simulation{"star:2"};
  std::deque<Transfer> transfers;
  const Instant start = simulation.now;
  for (int i = 0; i < 400; ++i) {
    transfers.emplace_back(simulation.node(0), simulation.node(1),
                           Connection{.mtu = IBV_MTU_256, .timeout = 6, .retry_count = 0}, 8192);
  }

  ASSERT_TRUE(simulation.run_until([&] { return transfers.back().source.cq.size() != 0; }));

  EXPECT_GT(simulation.now - start, 4 * exponential_time(6));
  simulation.settle();
  for (Transfer& transfer : transfers) {
    EXPECT_THAT(transfer.source.statuses(), ElementsAre(IBV_WC_SUCCESS));
  }
}

TEST(Congestion, ReadsOnAThousandQpsTakeShortTurnsAndNoneTimesOut) {
  constexpr std::uint32_t kLength = 32 * 256;
  Simulation simulation{"star:2"};
  std::deque<Endpoint> readers;
  std::deque<Endpoint> sources;
  for (int i = 0; i < 1000; ++i) {
    Endpoint& reader = readers.emplace_back(simulation.node(0), kLength);
    Endpoint& source = sources.emplace_back(simulation.node(1), kLength);
    connect(reader, source, {.mtu = IBV_MTU_256, .timeout = 7, .retry_count = 0});
    reader.post(IBV_WR_RDMA_READ, reader.sge(0, kLength), source.remote(0));
  }
  simulation.settle();
  for (Endpoint& reader : readers) ASSERT_THAT(reader.statuses(), ElementsAre(IBV_WC_SUCCESS));
}

TEST(TimeoutPolicy, HasAFloorAndFollowsPacing) {
  const transport::TimeoutPolicy policy{.min_exponent = 12, .scale = 1000};
  EXPECT_EQ(policy.ack_timeout(1), 1000 * exponential_time(12));
  EXPECT_EQ(policy.ack_timeout(14), 1000 * exponential_time(14));
  EXPECT_GT((transport::TimeoutPolicy{.scale = 1e12}).ack_timeout(31), exponential_time(31));
}

}  // namespace
}  // namespace ibemu::sim
