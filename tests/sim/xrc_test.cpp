// How an XRC target finds the SRQs of its domain, as they come and go.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <vector>

#include "tests/sim/endpoint.h"
#include "tests/sim/simulation.h"
#include "transport/queues/xrc_domain.h"

namespace ibemu::sim {
namespace {

using testing::ElementsAre;

class XrcTest : public testing::Test, private transport::Listener {
 protected:
  static constexpr std::uint32_t kMemory = 4096;

  XrcTest() { make_srq(domain); }

  void make_srq(transport::XrcDomain& in) {
    srq.emplace(adapter, listener(), receiver.pd, ibv_srq_attr{.max_wr = 1, .max_sge = 1},
                transport::SharedReceiveQueue::Xrc{&in, &receiver.cq});
    const ibv_sge buffer = receiver.sge(0, kMemory);
    srq->post(0, {&buffer, 1});
  }

  /// Connects a new target in `domain`, and posts a SEND of several packets to the SRQ.
  void send() {
    target.emplace(adapter, listener(),
                   transport::QpConfig{.type = IBV_QPT_XRC_RECV, .xrc_domain = &domain});
    connect_one(sender.qp, *target, receiver.node, {});
    connect_one(*target, sender.qp, sender.node, {});
    const ibv_sge data = sender.sge(0, kMemory);
    sender.qp.post_send({.flags = IBV_SEND_SIGNALED, .xrc_srq = srq->number()}, {&data, 1});
  }

  std::vector<ibv_wc_status> outcome() {
    simulation.settle();
    return sender.statuses();
  }

  Simulation simulation{"star:2"};
  transport::Adapter& adapter = simulation.node(1).adapter;
  Endpoint sender{simulation.node(0), kMemory, IBV_QPT_XRC_SEND};
  Endpoint receiver{simulation.node(1), kMemory};  ///< It lends its PD, region and CQ to the SRQ.
  transport::XrcDomain domain;
  transport::XrcDomain other_domain;
  std::optional<transport::SharedReceiveQueue> srq;
  std::optional<transport::QueuePair> target;

 private:
  transport::Listener& listener() { return *this; }
  void on_async_event(ibv_event_type /*type*/) override {}
};

TEST_F(XrcTest, ATargetDeliversToAnSrqOfItsDomain) {
  send();
  EXPECT_THAT(outcome(), ElementsAre(IBV_WC_SUCCESS));
  EXPECT_THAT(receiver.statuses(), ElementsAre(IBV_WC_SUCCESS));
}

TEST_F(XrcTest, AnSrqOfAnotherDomainIsNotFound) {
  make_srq(other_domain);
  send();
  EXPECT_THAT(outcome(), ElementsAre(IBV_WC_REM_INV_REQ_ERR));
  EXPECT_THAT(receiver.statuses(), ElementsAre());
}

TEST_F(XrcTest, AForkedChildDoesNotFindItsParentsSrq) {
  adapter.disown_queue_pairs();
  send();
  EXPECT_THAT(outcome(), ElementsAre(IBV_WC_REM_INV_REQ_ERR));
  EXPECT_THAT(receiver.statuses(), ElementsAre());
}

TEST_F(XrcTest, AnSrqCanBeDestroyedInTheMiddleOfAMessage) {
  receiver.node.filter = [&](const wire::Packet& packet) {
    if (packet.bth.psn == Psn{2}) srq.reset();
    return true;
  };
  send();
  EXPECT_THAT(outcome(), ElementsAre(IBV_WC_REM_INV_REQ_ERR));
  EXPECT_THAT(receiver.statuses(), ElementsAre());
}

}  // namespace
}  // namespace ibemu::sim
