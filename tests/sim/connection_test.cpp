// One scripted fault at a time, with the packets that result.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>

#include "tests/sim/endpoint.h"
#include "tests/sim/simulation.h"

namespace ibemu::sim {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using enum wire::Operation;

using Trace = std::vector<std::pair<wire::Operation, std::uint32_t>>;

class ConnectionTest : public testing::Test {
 protected:
  static constexpr std::uint32_t kMtu = 1024;
  static constexpr std::size_t kMemory = 64UL * kMtu;

  explicit ConnectionTest(ibv_qp_type type = IBV_QPT_RC)
      : a(simulation.node(0), kMemory, type), b(simulation.node(1), kMemory, type) {
    std::iota(a.memory.begin(), a.memory.end(), 1);
    a.node.filter = [this](const wire::Packet& packet) { return watch(to_a, packet); };
    b.node.filter = [this](const wire::Packet& packet) { return watch(to_b, packet); };
  }

  /// Loses the next packet of that operation and PSN.
  void lose(wire::Operation operation, std::uint32_t psn) { to_lose_.emplace_back(operation, psn); }

  /// Runs until `a` has so many completions, and returns how long that took.
  Duration complete(std::size_t count = 1) {
    const Instant start = simulation.now;
    EXPECT_TRUE(simulation.run_until([&] { return a.cq.size() >= count; }));
    EXPECT_THAT(to_lose_, IsEmpty());
    return simulation.now - start;
  }

  static Trace trace(const std::vector<wire::Headers>& packets) {
    Trace all;
    for (const wire::Headers& packet : packets) {
      all.emplace_back(packet.bth.opcode.operation(), packet.bth.psn.value());
    }
    return all;
  }

  Simulation simulation{"star:2"};
  Endpoint a;
  Endpoint b;
  std::vector<wire::Headers> to_a;
  std::vector<wire::Headers> to_b;

 private:
  bool watch(std::vector<wire::Headers>& seen, const wire::Packet& packet) {
    seen.push_back(packet);
    const auto planned = std::ranges::find(to_lose_, trace({packet}).front());
    if (planned == to_lose_.end()) return true;
    to_lose_.erase(planned);
    return false;
  }

  Trace to_lose_;
};

using Rc = ConnectionTest;

TEST_F(Rc, PsnsWrapInTheMiddleOfAMessage) {
  connect(a, b, {.first_psn = 0xFFFFFE});
  a.post(IBV_WR_RDMA_WRITE, a.sge(0, 3 * kMtu + 1), b.remote(0));
  complete();
  EXPECT_EQ(
      trace(to_b),
      (Trace{
          {kWriteFirst, 0xFFFFFE}, {kWriteMiddle, 0xFFFFFF}, {kWriteMiddle, 0}, {kWriteLast, 1}}));
  EXPECT_THAT(a.statuses(), ElementsAre(IBV_WC_SUCCESS));
}

TEST_F(Rc, OneAckAnswersMessagesThatArriveTogether) {
  connect(a, b);
  for (int i = 0; i < 5; ++i) a.post(IBV_WR_RDMA_WRITE, a.sge(0, 8), b.remote(0));
  complete(5);
  ASSERT_EQ(trace(to_a), (Trace{{kAcknowledge, 4}}));
  EXPECT_EQ(to_a[0].aeth.msn, 5);
}

TEST_F(Rc, AGapDrawsOneNakAndTheRequesterGoesBack) {
  connect(a, b);
  lose(kWriteMiddle, 1);
  a.post(IBV_WR_RDMA_WRITE, a.sge(0, 4 * kMtu), b.remote(0));
  EXPECT_LT(complete(), 1ms);
  EXPECT_EQ(trace(to_a), (Trace{{kAcknowledge, 1}, {kAcknowledge, 3}}));
  EXPECT_EQ(to_a[0].aeth.syndrome, wire::Syndrome::kSequenceError);
  EXPECT_EQ(to_b.size(), 4 + 3);
  EXPECT_THAT(a.statuses(), ElementsAre(IBV_WC_SUCCESS));
}

TEST_F(Rc, ALostAckDoesNotTakeASecondReceive) {
  connect(a, b);
  lose(kAcknowledge, 0);
  b.post_receive(b.sge(0, 8));
  b.post_receive(b.sge(8, 8));
  a.post(IBV_WR_SEND, a.sge(0, 8));
  EXPECT_GE(complete(), exponential_time(14));
  EXPECT_THAT(a.statuses(), ElementsAre(IBV_WC_SUCCESS));
  EXPECT_THAT(b.statuses(), ElementsAre(IBV_WC_SUCCESS));
}

TEST_F(Rc, ALostAtomicAckDoesNotRepeatTheAdd) {
  connect(a, b, {.retry_count = 1});
  lose(kAtomicAcknowledge, 0);
  b.word(0) = 40;
  a.post(IBV_WR_ATOMIC_FETCH_AND_ADD, a.sge(0, 8), b.remote(0, 2));
  EXPECT_GE(complete(), exponential_time(14));
  EXPECT_THAT(a.statuses(), ElementsAre(IBV_WC_SUCCESS));
  EXPECT_EQ(a.word(0), 40);
  EXPECT_EQ(b.word(0), 42);
}

TEST_F(Rc, AReadResumesAtItsFirstMissingPacket) {
  connect(a, b);
  lose(kReadResponseMiddle, 2);
  a.post(IBV_WR_RDMA_READ, a.sge(0, 4 * kMtu), b.remote(100));
  EXPECT_LT(complete(), 1ms);
  ASSERT_EQ(trace(to_b), (Trace{{kReadRequest, 0}, {kReadRequest, 2}}));
  EXPECT_EQ(to_b[1].reth.address, 100 + 2 * kMtu);
  EXPECT_EQ(to_b[1].reth.length, 2 * kMtu);
  EXPECT_EQ(trace({to_a.begin() + 4, to_a.end()}),
            (Trace{{kReadResponseFirst, 2}, {kReadResponseLast, 3}}));
}

TEST_F(Rc, AFaultyDuplicateDoesNotSpoilTheReadThatItRepeats) {
  connect(a, b);
  b.word(0) = 7;
  // The request arrives, and right behind it a copy with a wrong key.
  b.node.filter = [&](const wire::Packet& request) {
    for (const MemoryKey key : {request.reth.rkey, MemoryKey{1}}) {
      wire::Headers headers = request;
      headers.reth.rkey = key;
      std::array<std::uint8_t, wire::kMaxPacketSize> slot{};
      b.node.adapter.receive(1, Bytes{slot}.first(wire::PacketBuilder{slot, headers, 0}.finish()));
    }
    return false;
  };
  a.post(IBV_WR_RDMA_READ, a.sge(0, 8), b.remote(0));
  EXPECT_LT(complete(), 1ms);
  EXPECT_EQ(b.node.drops[DropReason::kDuplicate], 1);
  EXPECT_THAT(a.statuses(), ElementsAre(IBV_WC_SUCCESS));
  EXPECT_EQ(a.word(0), 7);
  EXPECT_EQ(b.qp.state(), IBV_QPS_RTS);
}

TEST_F(Rc, AnAckCannotCompleteAReadWhoseResponseWasLost) {
  connect(a, b);
  lose(kReadResponseOnly, 0);
  b.word(0) = 7;
  a.post(IBV_WR_RDMA_READ, a.sge(0, 8), b.remote(0));
  a.post(IBV_WR_RDMA_WRITE, a.sge(8, 8), b.remote(8));
  EXPECT_LT(complete(2), 1ms);
  EXPECT_THAT(a.statuses(), Each(IBV_WC_SUCCESS));
  EXPECT_EQ(a.word(0), 7);
}

TEST_F(Rc, RetryCountAllowsThatManyTriesAfterTheFirst) {
  connect(a, b, {.timeout = 10, .retry_count = 3});
  b.node.impairments.loss = 1;
  a.post(IBV_WR_SEND, a.sge(0, 8));
  const Duration taken = complete();
  EXPECT_EQ(to_b.size(), 4);
  EXPECT_EQ(taken / exponential_time(10), 4);
  EXPECT_THAT(a.statuses(), ElementsAre(IBV_WC_RETRY_EXC_ERR));
}

TEST_F(Rc, ProgressRefillsTheRetries) {
  connect(a, b, {.retry_count = 1});
  for (std::uint32_t psn = 0; psn < 3; ++psn) {
    lose(kWriteOnly, psn);
    a.post(IBV_WR_RDMA_WRITE, a.sge(0, 8), b.remote(0));
    complete();
    EXPECT_THAT(a.statuses(), ElementsAre(IBV_WC_SUCCESS));
  }
}

TEST_F(Rc, TimeoutZeroWaitsForEver) {
  connect(a, b, {.timeout = 0});
  b.node.impairments.loss = 1;
  a.post(IBV_WR_SEND, a.sge(0, 8));
  simulation.settle(24h);
  EXPECT_EQ(to_b.size(), 1);
  EXPECT_THAT(a.statuses(), IsEmpty());
}

TEST_F(Rc, RnrRetriesWaitAsLongAsTheResponderAsks) {
  connect(a, b, {.rnr_retry = 2, .rnr_timer = 20});
  a.post(IBV_WR_SEND, a.sge(0, 8));
  EXPECT_EQ(complete() / 10240us, 2);
  EXPECT_EQ(to_b.size(), 3);
  EXPECT_THAT(a.statuses(), ElementsAre(IBV_WC_RNR_RETRY_EXC_ERR));
}

TEST_F(Rc, SevenRnrRetriesMeansForEver) {
  connect(a, b, {.retry_count = 0, .rnr_retry = 7});
  a.post(IBV_WR_SEND, a.sge(0, 8));
  simulation.settle(1s);
  EXPECT_GT(to_b.size(), 1000);
  b.post_receive(b.sge(0, 8));
  complete();
  EXPECT_THAT(a.statuses(), ElementsAre(IBV_WC_SUCCESS));
}

TEST_F(Rc, AWriteWithImmediateDrawsRnrOnItsLastPacketOnly) {
  connect(a, b, {.rnr_retry = 1});
  a.post(IBV_WR_RDMA_WRITE_WITH_IMM, a.sge(0, 2 * kMtu), b.remote(0));
  complete();
  EXPECT_EQ(trace(to_b),
            (Trace{{kWriteFirst, 0}, {kWriteLastWithImmediate, 1}, {kWriteLastWithImmediate, 1}}));
}

TEST_F(Rc, OnlyAFenceKeepsAWriteFromOvertakingARead) {
  connect(a, b);
  for (const unsigned flags : {0U, unsigned{IBV_SEND_FENCE}}) {
    b.word(0) = 1;
    a.word(8) = 2;
    a.post(IBV_WR_RDMA_READ, a.sge(0, 8), b.remote(0));
    a.post(IBV_WR_RDMA_WRITE, a.sge(8, 8), b.remote(0), flags);
    complete(2);
    EXPECT_THAT(a.statuses(), Each(IBV_WC_SUCCESS));
    EXPECT_EQ(a.word(0), flags == 0 ? 2 : 1);
  }
}

TEST_F(Rc, ReadsInFlightStayWithinMaxRdAtomic) {
  connect(a, b, {.timeout = 0, .max_fetches = 4});
  a.node.impairments.loss = 1;
  for (int i = 0; i < 8; ++i) a.post(IBV_WR_RDMA_READ, a.sge(0, 8), b.remote(0));
  simulation.settle();
  EXPECT_EQ(to_b.size(), 4);
}

TEST_F(Rc, EveryMtuCutsAMessageIntoFullPackets) {
  for (const ibv_mtu mtu : {IBV_MTU_256, IBV_MTU_512, IBV_MTU_1024, IBV_MTU_2048, IBV_MTU_4096}) {
    for (Endpoint* side : {&a, &b}) side->qp.modify({.qp_state = IBV_QPS_RESET}, IBV_QP_STATE);
    connect(a, b, {.mtu = mtu});
    to_b.clear();
    std::ranges::fill(b.memory, 0);
    b.post_receive(b.sge(0, kMemory));
    a.post(IBV_WR_SEND, a.sge(0, kMemory));
    complete();
    EXPECT_EQ(to_b.size(), kMemory / size_of(static_cast<Mtu>(mtu)));
    EXPECT_TRUE(a.memory == b.memory);
  }
}

class Uc : public ConnectionTest {
 protected:
  Uc() : ConnectionTest(IBV_QPT_UC) { connect(a, b); }
};

TEST_F(Uc, AGapLosesItsMessageAndTheReceiveServesTheNext) {
  lose(kSendMiddle, 1);
  b.post_receive(b.sge(0, 3 * kMtu));
  a.post(IBV_WR_SEND, a.sge(0, 3 * kMtu));
  a.post(IBV_WR_SEND, a.sge(7, 2 * kMtu));
  simulation.settle();
  EXPECT_THAT(a.statuses(), ElementsAre(IBV_WC_SUCCESS, IBV_WC_SUCCESS));
  ASSERT_EQ(b.cq.size(), 1);
  EXPECT_EQ(b.cq.poll()->wc.byte_len, 2 * kMtu);
  EXPECT_EQ(b.memory[0], a.memory[7]);
  EXPECT_THAT(to_a, IsEmpty());
}

TEST_F(Uc, AMessageWithNoReceiveOrABadKeyIsDroppedInSilence) {
  a.post(IBV_WR_SEND, a.sge(0, 8));
  a.post(IBV_WR_RDMA_WRITE, a.sge(0, 8), {.rkey = MemoryKey{1}});
  a.post(IBV_WR_RDMA_WRITE, a.sge(0, 8), b.remote(8));
  simulation.settle();
  EXPECT_EQ(b.node.drops[DropReason::kNoReceiveWqe], 1);
  EXPECT_EQ(b.node.drops[DropReason::kAccessViolation], 1);
  EXPECT_EQ(b.word(8), a.word(0));
  EXPECT_EQ(b.qp.state(), IBV_QPS_RTS);
}

}  // namespace
}  // namespace ibemu::sim
