// What an adapter reports of each kind of failure: its code, its English and the ids that link it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tests/sim/endpoint.h"
#include "tests/sim/simulation.h"
#include "transport/base/refusal.h"
#include "wire/causes/render.h"
#include "wire/causes/transport.h"

namespace ibemu::sim {
namespace {

using namespace std::chrono_literals;
using Kind = Incident::Kind;
using testing::IsEmpty;
using testing::SizeIs;

/// Returns "CODE: ENGLISH".
std::string text_of(const Cause& cause) {
  return std::string{code_of(cause)} + ": " + render(cause);
}

/// Keeps what a node's adapter reports, for as long as it lives.
class IncidentLog {
 public:
  explicit IncidentLog(Node& node) : node_(node) {
    node.on_report = [this](const IncidentReport& incident) { all_.push_back(incident); };
  }
  ~IncidentLog() { node_.on_report = nullptr; }

  std::vector<IncidentReport> all(Kind kind) const {
    std::vector<IncidentReport> found = all_;
    std::erase_if(found, [&](const IncidentReport& incident) { return incident.kind != kind; });
    return found;
  }
  IncidentReport first(Kind kind) const { return all(kind).at(0); }
  IncidentReport last(Kind kind) const { return all(kind).at(all(kind).size() - 1); }

 private:
  Node& node_;
  std::vector<IncidentReport> all_;
};

class IncidentsTest : public testing::Test {
 protected:
  static constexpr std::size_t kMemory = 4096;

  /// Returns the cause for which `verb` is refused.
  static std::string refusal_of(const std::function<void()>& verb) {
    try {
      verb();
    } catch (const transport::Refusal& refusal) {
      return text_of(refusal.cause());
    }
    return "not refused";
  }

  Simulation simulation{"star:2"};
  IncidentLog at_a{simulation.node(0)};
  IncidentLog at_b{simulation.node(1)};
  Endpoint a{simulation.node(0), kMemory};
  Endpoint b{simulation.node(1), kMemory};
};

TEST_F(IncidentsTest, AFlushNamesTheCompletionThatFailedItsQp) {
  connect(a, b, {.rnr_retry = 0});
  for (int i = 0; i < 3; ++i) a.post(IBV_WR_SEND, a.sge(0, 8));
  simulation.settle();

  const IncidentReport failure = at_a.first(Kind::kCompletion);
  const IncidentReport flush = at_a.first(Kind::kFlush);
  EXPECT_NE(failure.id, IncidentId{});
  EXPECT_EQ(flush.parent, failure.id);
  EXPECT_EQ(flush.count, 2U);
  EXPECT_EQ(text_of(flush.cause),
            "no_receive_posted: SEND (wr_id 0) failed with status 13 (IBV_WC_RNR_RETRY_EXC_ERR): "
            "no receive was posted at the peer, and rnr_retry is 0");
  EXPECT_EQ(text_of(at_b.first(Kind::kDrop).cause), "no_receive_posted: no receive was posted");
}

TEST_F(IncidentsTest, AFlushNamesTheEventThatFailedItsQp) {
  connect(a, b);
  b.post_receive(b.sge(0, 8));
  a.post(IBV_WR_RDMA_WRITE, a.sge(0, 8), b.remote(kMemory - 7));
  simulation.settle();

  const IncidentReport event = at_b.first(Kind::kEvent);
  EXPECT_NE(event.id, IncidentId{});
  EXPECT_EQ(at_b.first(Kind::kFlush).parent, event.id);
  EXPECT_EQ(render(event.what), "IBV_EVENT_QP_ACCESS_ERR");
  EXPECT_EQ(text_of(event.cause),
            "access_out_of_bounds: the write ends 1 byte past the region (8 bytes at 0xff9; the "
            "region has 4096 at 0x0)");
}

TEST_F(IncidentsTest, AQpThatFailsAgainAtOnceNamesTheNewError) {
  connect(a, b);
  for (int round = 0; round < 2; ++round) {
    a.post(IBV_WR_SEND, {.length = 8});
    a.post(IBV_WR_SEND, a.sge(0, 8));
    simulation.settle(10us);
    EXPECT_EQ(at_a.last(Kind::kFlush).parent, at_a.last(Kind::kCompletion).id);
    for (Endpoint* end : {&a, &b}) end->qp.modify({.qp_state = IBV_QPS_RESET}, IBV_QP_STATE);
    connect(a, b);
  }
  EXPECT_NE(at_a.first(Kind::kCompletion).id, at_a.last(Kind::kCompletion).id);
}

TEST_F(IncidentsTest, AFlushThatTheProgramAskedForHasNoParent) {
  connect(a, b);
  a.post_receive(a.sge(0, 8));
  a.qp.modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);

  const IncidentReport flush = at_a.first(Kind::kFlush);
  EXPECT_EQ(flush.parent, IncidentId{});
  EXPECT_EQ(flush.is_intended, 1);
  EXPECT_EQ(text_of(flush.cause), "qp_moved_to_error: the program moved the QP to ERR");
}

TEST_F(IncidentsTest, AFailedDevicesFlushesNameItsEvent) {
  connect(a, b);
  a.post_receive(a.sge(0, 8));
  a.node.adapter.fail(causes::kTooManyQps);

  const IncidentReport flush = at_a.first(Kind::kFlush);
  EXPECT_EQ(flush.parent, kDeviceFatalIncident);
  EXPECT_EQ(flush.is_intended, 0);
  EXPECT_EQ(flush.cause, causes::kTooManyQps());
}

TEST_F(IncidentsTest, TheLongestCauseOfADropNeedsNoAllocation) {
  constexpr std::uint64_t kHuge = 0xF000'0000'0000'0000;
  const transport::MemoryRegion region{
      b.pd,
      {.memory = b.region.memory().memory, .length = kHuge / 16 - 1, .iova = kHuge},
      IBV_ACCESS_LOCAL_WRITE};
  connect(a, b);
  const std::array<ibv_sge, 2> list{{{}, {kHuge / 8 * 5, UINT32_MAX, region.key().value}}};
  b.qp.post_receive(UINT64_MAX, list);
  // The NAK is lost, so the request comes again, to a QP that is in Error by then.
  a.node.filter = [](const wire::Packet&) { return false; };
  a.post(IBV_WR_SEND, a.sge(0, 8));
  simulation.settle();

  const Cause cause = at_b.last(Kind::kDrop).cause;
  EXPECT_EQ(text_of(cause),
            "access_out_of_bounds: the peer QP is in ERR after this: RECV (wr_id "
            "0xffffffffffffffff) failed with status 4 (IBV_WC_LOC_PROT_ERR): the receive is "
            "faulty: in sg_list[1], the buffer starts 6485183463413514240 bytes before the region "
            "(4294967295 bytes at 0x9600000000000000; the region has 1080863910568919039 at "
            "0xf000000000000000)");
  const auto* const begin = reinterpret_cast<const std::uint8_t*>(&cause);
  EXPECT_GE(cause.bytes().data(), begin);
  EXPECT_LT(cause.bytes().data(), begin + sizeof cause);
}

/// Each end of a connection between a path MTU of 1024 and one of 256 sees the mistake differently.
TEST_F(IncidentsTest, BothEndsGiveOneCodeForDifferentPathMtus) {
  const auto fail = [&](ibv_wr_opcode opcode) {
    Endpoint requester{a.node, kMemory};
    Endpoint responder{b.node, kMemory};
    connect_one(requester.qp, responder.qp, b.node, {.mtu = IBV_MTU_1024});
    connect_one(responder.qp, requester.qp, a.node, {.mtu = IBV_MTU_256});
    requester.post(opcode, requester.sge(0, 2048), responder.remote(0));
    simulation.settle();
  };
  fail(IBV_WR_RDMA_WRITE);
  EXPECT_EQ(text_of(at_b.first(Kind::kEvent).cause),
            "path_mtu_mismatch: the path MTUs disagree: " +
                to_string(wire::Opcode{wire::Service::kRc, wire::Operation::kWriteFirst}) +
                " has 1024 bytes, but the target QP's path_mtu is 256");
  fail(IBV_WR_RDMA_READ);
  EXPECT_EQ(text_of(at_a.last(Kind::kCompletion).cause),
            "path_mtu_mismatch: the answer was " +
                to_string(wire::Opcode{wire::Service::kRc, wire::Operation::kReadResponseFirst}) +
                " with 256 bytes, where 1024 were due; path_mtu is 1024 here, and must be the same "
                "at the peer");
}

TEST_F(IncidentsTest, ACqAndItsQpGiveOneCodeForAnOverrun) {
  connect(a, b);
  a.cq.resize(1);
  for (int i = 0; i < 2; ++i) a.post(IBV_WR_RDMA_WRITE, a.sge(0, 8), b.remote(0));
  simulation.settle();

  EXPECT_EQ(text_of(at_a.first(Kind::kEvent).cause),
            "cq_overrun: a completion came for a full CQ of 1 entries; poll sooner, or make it "
            "larger");
  EXPECT_EQ(text_of(at_a.last(Kind::kEvent).cause), "cq_overrun: its CQ has overrun");
}

TEST_F(IncidentsTest, AReceiveThatIsTooSmallSaysHowMuchHasCome) {
  connect(a, b);
  b.post_receive(b.sge(0, 100));
  a.post(IBV_WR_SEND, a.sge(0, 2000));
  simulation.settle();
  EXPECT_EQ(text_of(at_b.first(Kind::kCompletion).cause),
            "receive_too_small: the message has more than 1024 bytes, but the receive buffer has "
            "100");
}

TEST_F(IncidentsTest, ModifyQpSaysWhichRuleIsBroken) {
  constexpr unsigned kToInit = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  const auto modify = [&](const ibv_qp_attr& attributes, unsigned mask) {
    return refusal_of([&] { a.qp.modify(attributes, mask); });
  };
  const ibv_qp_attr init{.qp_state = IBV_QPS_INIT, .port_num = 1};
  EXPECT_EQ(modify(init, IBV_QP_STATE | IBV_QP_PORT),
            "qp_attr_missing: attr_mask lacks IBV_QP_ACCESS_FLAGS, IBV_QP_PKEY_INDEX, which RESET "
            "to INIT requires on a QP of type RC");
  EXPECT_EQ(
      modify(init, kToInit | IBV_QP_DEST_QPN),
      "qp_attr_not_allowed: attr_mask has IBV_QP_DEST_QPN, which RESET to INIT does not allow "
      "on a QP of type RC");
  EXPECT_EQ(modify(init, kToInit | IBV_QP_QKEY | IBV_QP_RATE_LIMIT),
            "qp_attr_unsupported: attr_mask has an unsupported bit");
  EXPECT_EQ(modify({.qp_state = IBV_QPS_INIT, .pkey_index = 999, .port_num = 1}, kToInit),
            "pkey_index_out_of_range: pkey_index is past the table");
  EXPECT_EQ(modify({.qp_state = IBV_QPS_INIT, .port_num = 9}, kToInit),
            "port_num_out_of_range: no such port_num");
}

class AuditTest : public testing::Test {
 protected:
  struct NoListener : transport::Listener {
    void on_async_event(ibv_event_type /*type*/) override {}
  };

  AuditTest() { adapter.start_audit(); }

  /// Returns a UD QP in RTR, from which point its SRQ counts for its CQ.
  std::unique_ptr<transport::QueuePair> qp_on(transport::CompletionQueue& cq,
                                              transport::SharedReceiveQueue& srq) {
    auto qp = std::make_unique<transport::QueuePair>(
        adapter, listener,
        transport::QpConfig{
            .type = IBV_QPT_UD, .pd = &pd, .send_cq = &cq, .receive_cq = &cq, .srq = &srq});
    qp->modify({.qp_state = IBV_QPS_INIT, .port_num = 1},
               IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    qp->modify({.qp_state = IBV_QPS_RTR}, IBV_QP_STATE);
    return qp;
  }

  Simulation simulation{"star:2"};
  transport::Adapter& adapter = simulation.node(0).adapter;
  IncidentLog log{simulation.node(0)};
  NoListener listener;
  transport::ProtectionDomain pd{adapter.keys()};
};

TEST_F(AuditTest, AnSrqCountsOnceForACqWhileAnyQpJoinsThem) {
  transport::CompletionQueue cq{adapter, listener, 15};
  transport::SharedReceiveQueue first{adapter, listener, pd, {.max_wr = 10}};
  transport::SharedReceiveQueue second{adapter, listener, pd, {.max_wr = 9}};
  qp_on(cq, second).reset();
  auto gone = qp_on(cq, first);
  const auto staying = qp_on(cq, first);
  gone.reset();
  ASSERT_THAT(log.all(Kind::kMisuse), IsEmpty());

  const auto too_many = qp_on(cq, second);
  const auto again = qp_on(cq, second);
  ASSERT_THAT(log.all(Kind::kMisuse), SizeIs(1));
  EXPECT_EQ(text_of(log.first(Kind::kMisuse).cause),
            "cq_too_small: it holds 15 completions, but its work queues can hold 19 requests; an "
            "overrun would be fatal");
}

}  // namespace
}  // namespace ibemu::sim
