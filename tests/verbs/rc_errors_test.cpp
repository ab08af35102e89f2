// The ways in which an RC request fails (IBA vol. 1, 9.9), as each end sees them.
#include <gtest/gtest.h>

#include "tests/verbs/relay.h"

namespace ibemu::test {
namespace {

class RcErrors : public testing::Test, protected Pair {
 protected:
  void expect_requester_alone_fails(ibv_wc_status status) {
    EXPECT_EQ(a.status(), status);
    EXPECT_EQ(a.state(), IBV_QPS_ERR);
    EXPECT_TRUE(a.is_quiet());
    EXPECT_EQ(b.state(), IBV_QPS_RTS);
    EXPECT_TRUE(b.is_quiet());
  }

  void expect_both_fail(ibv_wc_status status, ibv_event_type responder_event) {
    EXPECT_EQ(a.status(), status);
    const ibv_async_event event = b.event();
    EXPECT_EQ(event.event_type, responder_event);
    EXPECT_EQ(event.element.qp, b.qp.get());
    expect_both_in_error();
  }

  void expect_both_fail(ibv_wc_status status, ibv_wc_status responder_status) {
    EXPECT_EQ(a.status(), status);
    EXPECT_EQ(b.status(), responder_status);
    expect_both_in_error();
  }

  void expect_both_in_error() {
    for (const Peer* side : {&a, &b}) {
      EXPECT_EQ(side->state(), IBV_QPS_ERR);
      EXPECT_TRUE(side->is_quiet());
    }
  }

  void reconnect(const Tweak& tweak = {}) {
    for (const Peer* side : {&a, &b}) must(side->move_to(IBV_QPS_RESET));
    connect(tweak);
  }
};

void impatient(ibv_qp_attr& attributes) {
  attributes.timeout = 8;
  attributes.retry_cnt = 1;
}

constexpr std::array kOneSided{IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD};

TEST_F(RcErrors, ALostPacketDrawsANakAndNobodyNotices) {
  std::atomic<int> naks = 0;
  const Relay relay{*this, [&, lost = false](wire::Packet& packet) mutable {
                      if (packet.bth.opcode.is_response()) {
                        naks += packet.aeth.syndrome == wire::Syndrome::kSequenceError ? 1 : 0;
                      }
                      return packet.bth.psn != Psn{101} || std::exchange(lost, true);
                    }};
  EXPECT_TRUE(works());
  EXPECT_EQ(naks, 1);
  for (const Peer* side : {&a, &b}) {
    EXPECT_EQ(side->state(), IBV_QPS_RTS);
    EXPECT_TRUE(side->is_quiet());
  }
}

TEST_F(RcErrors, NoAnswerFromADeadPathAWrongQpnOrAWrongPKey) {
  const std::array<Tweak, 3> mistakes{[](ibv_qp_attr& qp) { qp.ah_attr.dlid = 999; },
                                      [](ibv_qp_attr& qp) { qp.dest_qp_num += 1; },
                                      [](ibv_qp_attr& qp) { qp.pkey_index = 5; }};
  b.connect(a.address());
  for (const Tweak& mistake : mistakes) {
    must(a.move_to(IBV_QPS_RESET));
    a.connect(b.address(), [&](ibv_qp_attr& qp) { impatient(qp), mistake(qp); });
    must(a.post(IBV_WR_RDMA_WRITE, a.sge(0, 8), b.remote()));
    expect_requester_alone_fails(IBV_WC_RETRY_EXC_ERR);
  }
  await([&] {
    ibv_port_attr port{};
    return ibv_query_port(b.context.get(), 1, &port) == 0 && port.bad_pkey_cntr > 0;
  });
}

TEST_F(RcErrors, NoReceiveAndNoRnrRetriesLeft) {
  connect([](ibv_qp_attr& qp) { qp.rnr_retry = 2; });
  must(a.post(IBV_WR_SEND, a.sge(0, 8)));
  expect_requester_alone_fails(IBV_WC_RNR_RETRY_EXC_ERR);
}

TEST_F(RcErrors, ABadRKeyRangeOrRightIsARemoteAccessError) {
  const auto other_pd = own(ibv_alloc_pd(b.context.get()));
  const auto foreign = b.register_memory(other_pd.get(), kAllAccess);
  const auto local_only = b.register_memory(IBV_ACCESS_LOCAL_WRITE);
  const std::uint32_t stale = b.register_memory(kAllAccess)->rkey;
  const std::uint64_t start = b.remote().address;
  const auto before = b.memory;
  for (const ibv_wr_opcode opcode : kOneSided) {
    for (const Remote target : {Remote{start, b.mr->rkey + 1}, Remote{start, foreign->rkey},
                                Remote{start, local_only->rkey}, Remote{start, stale},
                                Remote{start - 8, b.mr->rkey}, b.remote(Peer::kMemory)}) {
      reconnect();
      must(a.post(opcode, a.sge(0, 8), target));
      expect_both_fail(IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
    }
  }
  EXPECT_TRUE(b.memory == before);
}

TEST_F(RcErrors, AWriteThatEndsPastTheRegionChangesNothing) {
  connect();
  const auto before = b.memory;
  must(a.post(IBV_WR_RDMA_WRITE, a.sge(0, 4 * kMtu), b.remote(Peer::kMemory - 4 * kMtu + 1)));
  expect_both_fail(IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
  EXPECT_TRUE(b.memory == before);
}

TEST_F(RcErrors, AnEmptyReadOrWriteNeedsNoKey) {
  connect();
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
    must(a.post(a.request(opcode, nullptr)));
    EXPECT_EQ(a.status(), IBV_WC_SUCCESS);
  }
}

TEST_F(RcErrors, ABadRKeyOnAWriteWithImmediateFailsTheReceive) {
  connect();
  must(b.post_receive(b.sge(0, 8)));
  must(a.post(IBV_WR_RDMA_WRITE_WITH_IMM, a.sge(0, 8), {b.remote().address, 0}));
  expect_both_fail(IBV_WC_REM_ACCESS_ERR, IBV_WC_LOC_ACCESS_ERR);
}

TEST_F(RcErrors, ASendLongerThanItsReceive) {
  for (const std::uint32_t room : {8U, 2 * kMtu}) {
    reconnect();
    must(b.post_receive(b.sge(0, room)));
    must(a.post(IBV_WR_SEND, a.sge(0, room + 1)));
    expect_both_fail(IBV_WC_REM_INV_REQ_ERR, IBV_WC_LOC_LEN_ERR);
  }
}

TEST_F(RcErrors, ABadLKeyRangeOrRightInTheReceive) {
  const auto read_only = b.register_memory(0);
  const std::uint64_t start = b.remote().address;
  for (const ibv_sge buffer :
       {ibv_sge{start, 8, 0}, ibv_sge{start, 8, read_only->lkey}, b.sge(Peer::kMemory - 7, 8)}) {
    reconnect();
    must(b.post_receive(buffer));
    must(a.post(IBV_WR_SEND, a.sge(0, 8)));
    expect_both_fail(IBV_WC_REM_OP_ERR, IBV_WC_LOC_PROT_ERR);
  }
}

TEST_F(RcErrors, AnOperationThatTheQpDoesNotAllow) {
  for (const ibv_wr_opcode opcode : kOneSided) {
    reconnect([](ibv_qp_attr& qp) { qp.qp_access_flags = 0; });
    must(a.post(opcode, a.sge(0, 8), b.remote()));
    expect_both_fail(IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
  }
}

TEST_F(RcErrors, EndsThatDisagreeOnTheMtu) {
  a.connect(b.address());
  b.connect(a.address(), [](ibv_qp_attr& qp) { qp.path_mtu = IBV_MTU_2048; });
  must(a.post(IBV_WR_RDMA_WRITE, a.sge(0, 4 * kMtu), b.remote()));
  expect_both_fail(IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
}

TEST_F(RcErrors, AMessageThatStartsInTheMiddle) {
  const Relay relay{*this, [](wire::Packet& packet) {
                      if (packet.bth.opcode.operation() == wire::Operation::kWriteFirst) {
                        packet.bth.opcode = {wire::Service::kRc, wire::Operation::kWriteMiddle};
                      }
                      return true;
                    }};
  must(a.post(IBV_WR_RDMA_WRITE, a.sge(0, 2 * kMtu), b.remote()));
  expect_both_fail(IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
}

TEST_F(RcErrors, AMisalignedAtomic) {
  connect();
  must(a.post(IBV_WR_ATOMIC_FETCH_AND_ADD, a.sge(0, 8), b.remote(4)));
  expect_both_fail(IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_ACCESS_ERR);
}

TEST_F(RcErrors, MoreReadsThanTheResponderHasRoomFor) {
  // The first answer is larger than every buffer on its way, so it is still going out.
  std::vector<std::uint8_t> large(64 << 20);
  const auto from = own(ibv_reg_mr(b.pd.get(), large.data(), large.size(), kAllAccess));
  const auto to = own(ibv_reg_mr(a.pd.get(), large.data(), large.size(), kAllAccess));
  ibv_sge all{reinterpret_cast<std::uintptr_t>(large.data()), 64 << 20, to->lkey};
  connect([](ibv_qp_attr& qp) { qp.max_dest_rd_atomic = 1; });
  ibv_send_wr first = a.request(IBV_WR_RDMA_READ, &all, {all.addr, from->rkey});
  ibv_send_wr second = first;
  first.next = &second;
  must(a.post(first));
  EXPECT_EQ(a.status(), IBV_WC_SUCCESS);
  expect_both_fail(IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_ACCESS_ERR);
}

TEST_F(RcErrors, ABadLKeyInTheSend) {
  const auto other_pd = own(ibv_alloc_pd(a.context.get()));
  const auto foreign = a.register_memory(other_pd.get(), kAllAccess);
  const std::uint64_t start = a.remote().address;
  const auto before = b.memory;
  for (const ibv_sge bad :
       {ibv_sge{start, 8, 0}, ibv_sge{start, 8, foreign->lkey}, a.sge(Peer::kMemory - 7, 8)}) {
    reconnect();
    std::array list{a.sge(0, 2 * kMtu), bad};
    ibv_send_wr wr = a.request(IBV_WR_RDMA_WRITE, list.data(), b.remote());
    wr.num_sge = 2;
    must(a.post(wr));
    expect_requester_alone_fails(IBV_WC_LOC_PROT_ERR);
  }
  EXPECT_TRUE(b.memory == before);
}

TEST_F(RcErrors, AReadIntoMemoryThatIsNotWritable) {
  connect();
  const auto read_only = a.register_memory(0);
  must(a.post(IBV_WR_RDMA_READ, {a.remote().address, 8, read_only->lkey}, b.remote()));
  expect_requester_alone_fails(IBV_WC_LOC_PROT_ERR);
}

TEST_F(RcErrors, AResponseOfTheWrongKind) {
  const Relay relay{*this, [](wire::Packet& packet) {
                      if (packet.bth.opcode.is_response()) {
                        packet.bth.opcode = {wire::Service::kRc,
                                             wire::Operation::kAtomicAcknowledge};
                      }
                      return true;
                    }};
  must(a.post(IBV_WR_RDMA_WRITE, a.sge(0, 8), b.remote()));
  expect_requester_alone_fails(IBV_WC_BAD_RESP_ERR);
}

TEST_F(RcErrors, AnAtomicWithNoBuffer) {
  connect();
  must(a.post(IBV_WR_ATOMIC_FETCH_AND_ADD, a.sge(0, 0), b.remote()));
  expect_requester_alone_fails(IBV_WC_LOC_LEN_ERR);
}

TEST_F(RcErrors, AnAtomicMovesEightBytesWhateverTheLengthOfItsSge) {
  connect();
  b.word(0) = UINT64_MAX - 8;
  for (const std::uint32_t length : {4, 64}) {
    const std::uint64_t before = b.word(0);
    a.word(0) = a.word(8) = 0;
    must(a.post(IBV_WR_ATOMIC_FETCH_AND_ADD, a.sge(0, length), b.remote()));
    ASSERT_EQ(a.status(), IBV_WC_SUCCESS);
    EXPECT_EQ(a.word(0), before);
    EXPECT_EQ(a.word(8), 0);
  }
}

TEST_F(RcErrors, AnErrorCompletesEvenUnsignalledAndTheRestFlushInOrder) {
  connect();
  ibv_sge good = a.sge(0, 8);
  ibv_sge bad{good.addr, 8, 0};
  std::array chain{a.request(IBV_WR_RDMA_WRITE, &good, b.remote()),
                   a.request(IBV_WR_RDMA_WRITE, &bad, b.remote()),
                   a.request(IBV_WR_RDMA_WRITE, &good, b.remote())};
  chain[0].next = &chain[1];
  chain[1].next = &chain[2];
  chain[1].send_flags = chain[2].send_flags = 0;
  must(a.post_receive(good));
  must(a.post(chain[0]));

  std::uint64_t wr_id = 0;
  const auto expect_next = [&](ibv_wc_status status) {
    const ibv_wc wc = a.completion();
    EXPECT_EQ(wc.status, status);
    EXPECT_EQ(wc.wr_id, ++wr_id);
    EXPECT_EQ(wc.qp_num, a.qp->qp_num);
  };
  expect_next(IBV_WC_SUCCESS);
  expect_next(IBV_WC_LOC_PROT_ERR);
  expect_next(IBV_WC_WR_FLUSH_ERR);
  expect_next(IBV_WC_WR_FLUSH_ERR);

  EXPECT_EQ(a.post(IBV_WR_SEND, good), 0);
  expect_next(IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(a.post_receive(good), 0);
  expect_next(IBV_WC_WR_FLUSH_ERR);
}

TEST_F(RcErrors, TheUndefinedFieldsOfAnErrorCompletionAreJunk) {
  connect();
  must(a.post_receive(a.sge(0, 8)));
  must(a.move_to(IBV_QPS_ERR));
  const ibv_wc wc = a.completion();
  EXPECT_EQ(wc.status, IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(wc.opcode & IBV_WC_RECV, 0);
  EXPECT_NE(wc.opcode, IBV_WC_SEND);
  EXPECT_GT(wc.byte_len, 8);
}

}  // namespace
}  // namespace ibemu::test
