// A requester whose host says that its packets may only be waiting in a queue.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/sim/endpoint.h"
#include "tests/sim/simulation.h"

namespace ibemu::sim {
namespace {

using namespace std::chrono_literals;

class QueuedPacketsTest : public testing::Test {
 protected:
  QueuedPacketsTest() {
    connect(writer, target, {.retry_count = 0});
    target.node.filter = [this](const wire::Packet&) { return ++arrivals > losses; };
    writer.node.says_packets_are_queued = true;
    writer.post(IBV_WR_RDMA_WRITE, writer.sge(0, 8), target.remote(0));
  }

  void end_the_wait() {
    writer.node.says_packets_are_queued = false;
    writer.node.adapter.review_timeout(writer.qp.number());
  }

  Simulation simulation{"star:2"};
  Endpoint writer{simulation.node(0), 64};
  Endpoint target{simulation.node(1), 64};
  unsigned arrivals = 0;
  unsigned losses = 0;
};

TEST_F(QueuedPacketsTest, NothingIsSentAgainHoweverLongTheWait) {
  target.node.receive_budget = 0;
  simulation.settle(10s);
  target.node.receive_budget = 1;
  simulation.settle(1s);
  EXPECT_THAT(writer.statuses(), testing::ElementsAre(IBV_WC_SUCCESS));
  EXPECT_EQ(arrivals, 1U);
}

TEST_F(QueuedPacketsTest, ALossCountsAsSoonAsTheQueuesHaveDrained) {
  losses = 1;
  simulation.settle(68ms);
  ASSERT_EQ(writer.cq.size(), 0U);
  end_the_wait();
  simulation.settle(2ms);
  EXPECT_THAT(writer.statuses(), testing::ElementsAre(IBV_WC_RETRY_EXC_ERR));
}

TEST_F(QueuedPacketsTest, ALongWaitEarnsOneRetryAndNoMore) {
  losses = 100;
  simulation.settle(1s);
  end_the_wait();
  simulation.settle(1s);
  EXPECT_THAT(writer.statuses(), testing::ElementsAre(IBV_WC_RETRY_EXC_ERR));
  EXPECT_EQ(arrivals, 2U);
}

}  // namespace
}  // namespace ibemu::sim
