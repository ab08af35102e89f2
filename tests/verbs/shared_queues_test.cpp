// SRQs and XRC.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include "os/file_descriptor.h"
#include "tests/verbs/relay.h"

namespace ibemu::test {
namespace {

class Srq : public testing::Test, protected Pair {
 protected:
  Srq() : Pair({.srq = true}) { connect(); }
};

TEST_F(Srq, ServesSeveralQpsInTheOrderPosted) {
  const auto first_a = std::exchange(a.qp, a.create_qp());
  const auto first_b = std::exchange(b.qp, b.create_qp());
  connect();
  std::uint64_t wr_id = 0;
  for (int i = 0; i < 2; ++i) must(b.post_receive(b.sge(0, 8)));
  for (const auto& [from, to] :
       {std::pair{a.qp.get(), b.qp.get()}, {first_a.get(), first_b.get()}}) {
    ibv_send_wr wr = a.request(IBV_WR_SEND, nullptr);
    ibv_send_wr* bad = nullptr;
    must(ibv_post_send(from, &wr, &bad));
    const ibv_wc wc = b.completion();
    EXPECT_EQ(wc.wr_id, ++wr_id);
    EXPECT_EQ(wc.qp_num, to->qp_num);
  }
  ibv_recv_wr wr{};
  ibv_recv_wr* bad = nullptr;
  EXPECT_EQ(ibv_post_recv(b.qp.get(), &wr, &bad), EINVAL);
}

TEST_F(Srq, TheLimitGivesOneEventAndDisarms) {
  for (int i = 0; i < 4; ++i) must(b.post_receive(b.sge(0, 8)));
  ibv_srq_attr attributes{.srq_limit = 16};
  EXPECT_EQ(ibv_modify_srq(b.srq.get(), &attributes, IBV_SRQ_LIMIT), EINVAL);
  attributes.srq_limit = 3;
  must(ibv_modify_srq(b.srq.get(), &attributes, IBV_SRQ_LIMIT));
  for (int left = 3; left >= 0; --left) {
    must(a.post(IBV_WR_SEND, a.sge(0, 8)));
    must(b.status());
    if (left == 2) {
      const ibv_async_event event = b.event();
      EXPECT_EQ(event.event_type, IBV_EVENT_SRQ_LIMIT_REACHED);
      EXPECT_EQ(event.element.srq, b.srq.get());
    }
    EXPECT_TRUE(b.is_quiet());
  }
  must(ibv_query_srq(b.srq.get(), &attributes));
  EXPECT_EQ(attributes.srq_limit, 0);
}

TEST_F(Srq, AQpInErrorSaysLastWqeReachedAndLeavesTheReceives) {
  for (int i = 0; i < 15; ++i) must(b.post_receive(b.sge(0, 8)));
  must(b.move_to(IBV_QPS_ERR));
  EXPECT_EQ(b.event().event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
  EXPECT_TRUE(b.is_quiet());
  EXPECT_EQ(b.post_receive(b.sge(0, 8)), ENOMEM);
}

TEST_F(Srq, DestroyingAQpFreesTheSlotsOfItsUnpolledCompletions) {
  for (int i = 0; i < 15; ++i) must(b.post_receive(b.sge(0, 8)));
  must(a.post(IBV_WR_SEND, a.sge(0, 8)));
  must(a.status());
  b.qp.reset();
  EXPECT_TRUE(b.is_quiet());
  EXPECT_EQ(b.post_receive(b.sge(0, 8)), 0);
}

class Xrc : public testing::Test, protected Pair {
 protected:
  Xrc() {
    a.qp = a.create_qp({.type = IBV_QPT_XRC_SEND});
    ibv_qp_init_attr_ex target{
        .qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = domain.get()};
    b.qp = own(ibv_create_qp_ex(b.context.get(), &target));
    b.srq = create_srq(domain.get());
    connect();
  }
  ~Xrc() override {
    b.qp.reset();
    b.srq.reset();
  }

  static ibv_xrcd* open_domain(const Peer& peer, int fd, int flags) {
    ibv_xrcd_init_attr attributes{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd, flags};
    return ibv_open_xrcd(peer.context.get(), &attributes);
  }

  Owned<ibv_srq> create_srq(ibv_xrcd* xrcd) const {
    ibv_srq_init_attr_ex attributes{.attr = {.max_wr = 4, .max_sge = 1},
                                    .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                                 IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
                                    .srq_type = IBV_SRQT_XRC,
                                    .pd = b.pd.get(),
                                    .xrcd = xrcd,
                                    .cq = b.cq.get()};
    return own(ibv_create_srq_ex(b.context.get(), &attributes));
  }

  void post_through_srq(ibv_wr_opcode opcode, std::uint32_t length) {
    ibv_sge data = a.sge(0, length);
    ibv_send_wr wr = a.request(opcode, &data, b.remote());
    must(ibv_get_srq_num(b.srq.get(), &wr.qp_type.xrc.remote_srqn));
    must(a.post(wr));
  }

  ibv_wc_status status_of(ibv_wr_opcode opcode) {
    post_through_srq(opcode, 8);
    return a.status();
  }

  os::FileDescriptor file{memfd_create("domain", 0)};
  Owned<ibv_xrcd> domain = own(open_domain(b, file.get(), O_CREAT));
};

TEST_F(Xrc, OneTargetReachesEverySrqOfItsDomain) {
  must(b.post_receive(b.sge(0, 8)));
  const auto same_domain = own(open_domain(b, file.get(), 0));
  auto other = std::exchange(b.srq, create_srq(same_domain.get()));
  must(b.post_receive(b.sge(8, 8)));
  for (const std::uint64_t wr_id : {2, 1}) {
    EXPECT_EQ(status_of(IBV_WR_SEND), IBV_WC_SUCCESS);
    EXPECT_EQ(b.completion().wr_id, wr_id);
    std::swap(b.srq, other);
  }
  for (const auto opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    EXPECT_EQ(status_of(opcode), IBV_WC_SUCCESS);
  }
  EXPECT_EQ(b.word(0), a.word(0) + 1);
  b.srq.reset();
}

TEST_F(Xrc, AnSrqOfAnotherDomainIsOutOfReach) {
  const auto other_domain = own(open_domain(b, -1, O_CREAT));
  b.srq = create_srq(other_domain.get());
  must(b.post_receive(b.sge(0, 8)));
  EXPECT_EQ(status_of(IBV_WR_SEND), IBV_WC_REM_INV_REQ_ERR);
  EXPECT_EQ(b.event().event_type, IBV_EVENT_QP_REQ_ERR);
  b.srq.reset();
}

TEST_F(Xrc, AnSrqCanBeDestroyedInTheMiddleOfAMessage) {
  for (const Peer* side : {&a, &b}) must(side->move_to(IBV_QPS_RESET));
  const Relay relay{*this, [](wire::Packet& packet) { return packet.bth.psn == Psn{100}; }};
  must(b.post_receive(b.sge(0, 2 * kMtu)));
  ibv_srq_attr last_one{.srq_limit = 1};
  must(ibv_modify_srq(b.srq.get(), &last_one, IBV_SRQ_LIMIT));
  post_through_srq(IBV_WR_SEND, 2 * kMtu);
  EXPECT_EQ(b.event().event_type, IBV_EVENT_SRQ_LIMIT_REACHED);

  EXPECT_EQ(ibv_destroy_srq(b.srq.release()), 0);
  must(b.move_to(IBV_QPS_ERR));
  EXPECT_EQ(b.event().event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
  EXPECT_TRUE(b.is_quiet());
}

TEST_F(Xrc, ADomainBelongsToANodeAndAnInode) {
  EXPECT_EQ(error_of(open_domain(b, file.get(), O_CREAT | O_EXCL)), EINVAL);
  EXPECT_EQ(error_of(open_domain(a, file.get(), 0)), 0);
  const os::FileDescriptor other_file{memfd_create("other", 0)};
  EXPECT_EQ(error_of(open_domain(b, other_file.get(), 0)), EAGAIN);
  EXPECT_EQ(ibv_close_xrcd(domain.get()), EBUSY);
  b.qp.reset();
  b.srq.reset();
  domain.reset();
  EXPECT_EQ(error_of(open_domain(b, file.get(), 0)), EAGAIN);
}

TEST_F(Xrc, ATargetLivesUntilItsLastHandleGoes) {
  ibv_qp_open_attr attributes{
      .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
      .qp_num = b.qp->qp_num,
      .xrcd = domain.get(),
      .qp_type = IBV_QPT_XRC_RECV};
  b.qp = own(ibv_open_qp(b.context.get(), &attributes));
  EXPECT_EQ(status_of(IBV_WR_RDMA_WRITE), IBV_WC_SUCCESS);
  b.qp.reset();
  EXPECT_EQ(error_of(ibv_open_qp(b.context.get(), &attributes)), EOPNOTSUPP);
}

}  // namespace
}  // namespace ibemu::test
