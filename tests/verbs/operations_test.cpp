// Requests that work: on each service, and by each posting API.
#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <numeric>

#include "tests/verbs/peer.h"

namespace ibemu::test {
namespace {

constexpr std::uint32_t kLong = 2 * kMtu + 1;

void expect_operation_works(Pair& pair, ibv_wr_opcode opcode, std::uint32_t length) {
  auto& [a, b] = pair;
  const bool has_immediate = opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  const bool takes_receive = has_immediate || opcode == IBV_WR_SEND;
  ++a.memory[length - 1];
  if (takes_receive) must(b.post_receive(b.sge(0, length)));
  ibv_sge data = a.sge(0, length);
  ibv_send_wr wr = a.request(opcode, &data, b.remote());
  wr.imm_data = 77;
  must(a.post(wr));
  EXPECT_EQ(a.status(), IBV_WC_SUCCESS);
  if (takes_receive) {
    const ibv_wc wc = b.completion();
    EXPECT_EQ(wc.byte_len, length);
    EXPECT_EQ((wc.wc_flags & IBV_WC_WITH_IMM) != 0 && wc.imm_data == 77, has_immediate);
  }
  await([&] { return std::memcmp(a.memory.data(), b.memory.data(), length) == 0; });
}

constexpr std::array kPushes{IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE,
                             IBV_WR_RDMA_WRITE_WITH_IMM};

/// Wireshark guesses at a payload's protocol, and takes some random ones for malformed IP packets.
void fill_with_known_bytes(Peer& sender) {
  std::iota(sender.memory.begin(), sender.memory.end(), 'A');
}

/// The capture test decodes these packets, and expects this order.
TEST(Operations, EveryOneOfRcAndUd) {
  Pair rc;
  fill_with_known_bytes(rc.a);
  rc.connect();
  for (const ibv_wr_opcode opcode : kPushes) {
    for (const std::uint32_t length : {16U, kLong}) expect_operation_works(rc, opcode, length);
  }
  for (const std::uint32_t length : {16U, kLong}) {
    expect_operation_works(rc, IBV_WR_RDMA_READ, length);
  }
  rc.b.word(0) = 0;
  for (const ibv_wr_opcode opcode : {IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    must(rc.a.post(opcode, rc.a.sge(0, 8), rc.b.remote()));
    EXPECT_EQ(rc.a.status(), IBV_WC_SUCCESS);
    EXPECT_EQ(rc.b.word(0), rc.a.word(0) + 1);
  }

  Pair ud{{.type = IBV_QPT_UD}};
  fill_with_known_bytes(ud.a);
  ud.connect();
  ibv_ah_attr path{.dlid = ud.b.lid(), .port_num = 1};
  const auto ah = own(ibv_create_ah(ud.a.pd.get(), &path));
  for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM}) {
    ibv_sge data = ud.a.sge(0, 16);
    ibv_send_wr wr = ud.a.request(opcode, &data);
    wr.wr.ud = {ah.get(), ud.b.qp->qp_num, kQKey};
    must(ud.b.post_receive(ud.b.sge(0, 100)));
    must(ud.a.post(wr));
    EXPECT_EQ(ud.b.completion().wc_flags, opcode == IBV_WR_SEND ? 0 : IBV_WC_WITH_IMM);
  }
}

TEST(Operations, ConnectedServicesWorkWithAGrh) {
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC}) {
    Pair pair{{.type = type}};
    for (const auto& [from, to] : {std::pair{&pair.a, &pair.b}, {&pair.b, &pair.a}}) {
      from->connect(to->address(), [gid = to->gid()](ibv_qp_attr& qp) {
        qp.ah_attr.is_global = 1;
        qp.ah_attr.grh.dgid = gid;
      });
    }
    for (const ibv_wr_opcode opcode : kPushes) expect_operation_works(pair, opcode, kLong);
  }
}

TEST(Operations, UcHasNoReads) {
  Pair pair{{.type = IBV_QPT_UC}};
  pair.connect();
  must(pair.a.post(IBV_WR_RDMA_READ, pair.a.sge(0, 8), pair.b.remote()));
  EXPECT_EQ(pair.a.status(), IBV_WC_LOC_QP_OP_ERR);
  EXPECT_EQ(pair.a.state(), IBV_QPS_SQE);
  EXPECT_EQ(pair.b.state(), IBV_QPS_RTS);
}

TEST(Operations, PacketsCrossTheFabric) {
  const auto received = [] {
    std::uint64_t count = 0;
    std::ifstream{"/sys/class/infiniband/ibemu1/ports/1/counters/port_rcv_packets"} >> count;
    return count;
  };
  Pair pair;
  pair.connect();
  const std::uint64_t before = received();
  EXPECT_TRUE(pair.works());
  EXPECT_EQ(received(), before + 3);
}

TEST(Operations, ATargetThatOnlySpinsOnItsMemorySeesTheLastByteLast) {
  Pair pair;
  auto& [a, b] = pair;
  pair.connect();
  for (std::uint8_t round = 1; round <= 50; ++round) {
    std::ranges::fill(a.memory, round);
    b.memory.back() = 0;
    must(a.post(IBV_WR_RDMA_WRITE, a.sge(0, Peer::kMemory), b.remote()));
    await([&] { return std::atomic_ref{b.memory.back()}.load() == round; });
    ASSERT_TRUE(b.memory == a.memory);
    must(a.status());
  }
}

class Builders : public testing::Test, protected Pair {
 protected:
  Builders() {
    a.qp = own(create(IBV_QPT_RC,
                      IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_BIND_MW));
    qp = ibv_qp_to_qp_ex(a.qp.get());
    qp->wr_flags = IBV_SEND_SIGNALED;
    connect();
  }

  ibv_qp* create(ibv_qp_type type, std::uint64_t operations) const {
    ibv_qp_init_attr_ex attributes{
        .send_cq = a.cq.get(),
        .recv_cq = a.cq.get(),
        .cap = {4, 1, 2, 1, 0},
        .qp_type = type,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = a.pd.get(),
        .send_ops_flags = operations};
    return ibv_create_qp_ex(a.context.get(), &attributes);
  }

  void add_write(std::uint64_t wr_id) {
    qp->wr_id = wr_id;
    ibv_wr_rdma_write(qp, b.mr->rkey, b.remote().address);
    ibv_wr_set_sge(qp, a.mr->lkey, a.remote().address, 8);
  }

  ibv_qp_ex* qp;
};

TEST_F(Builders, PostAListAndInlineData) {
  must(b.post_receive(b.sge(8, 16)));
  std::array<std::uint64_t, 2> words{1, 2};
  const std::array buffers{ibv_data_buf{&words[1], 8}, ibv_data_buf{words.data(), 8}};
  ibv_wr_start(qp);
  add_write(1);
  ibv_wr_send(qp);
  ibv_wr_set_inline_data_list(qp, buffers.size(), buffers.data());
  words = {};
  EXPECT_EQ(ibv_wr_complete(qp), 0);
  EXPECT_EQ(b.status(), IBV_WC_SUCCESS);
  EXPECT_EQ((std::array{b.word(0), b.word(8), b.word(16)}), (std::array{a.word(0), 2UL, 1UL}));
}

TEST_F(Builders, ABatchThatIsAbortedOrRefusedPostsNothing) {
  ibv_wr_start(qp);
  add_write(1);
  ibv_wr_abort(qp);

  ibv_wr_start(qp);
  add_write(2);
  ibv_wr_send(qp);
  ibv_wr_set_inline_data(qp, a.memory.data(), 61);
  EXPECT_EQ(ibv_wr_complete(qp), ENOMEM);

  for (const std::uint64_t first : {10, 20}) {
    ibv_wr_start(qp);
    for (std::uint64_t i = 0; i < 3; ++i) add_write(first + i);
    EXPECT_EQ(ibv_wr_complete(qp), first == 10 ? 0 : ENOMEM);
  }
  for (const std::uint64_t wr_id : {10, 11, 12}) EXPECT_EQ(a.completion().wr_id, wr_id);
  EXPECT_EQ(a.query().sq_psn, 103);
}

TEST_F(Builders, BindOnlyWindowsOfType2) {
  const ibv_mw_bind_info range{a.mr.get(), a.remote().address, 8, IBV_ACCESS_REMOTE_READ};
  const auto bind = [&](const Owned<ibv_mw>& window) {
    ibv_wr_start(qp);
    ibv_wr_bind_mw(qp, window.get(), ibv_inc_rkey(window->rkey), &range);
    return ibv_wr_complete(qp);
  };
  EXPECT_EQ(bind(own(ibv_alloc_mw(a.pd.get(), IBV_MW_TYPE_1))), EINVAL);
  const auto window = own(ibv_alloc_mw(a.pd.get(), IBV_MW_TYPE_2));
  ASSERT_EQ(bind(window), 0);
  EXPECT_EQ(a.status(), IBV_WC_SUCCESS);
}

TEST_F(Builders, ExistOnlyWhereAskedForAndPossible) {
  EXPECT_EQ(ibv_qp_to_qp_ex(b.qp.get()), nullptr);
  EXPECT_EQ(error_of(create(IBV_QPT_UD, IBV_QP_EX_WITH_RDMA_WRITE)), EOPNOTSUPP);
  EXPECT_EQ(error_of(create(IBV_QPT_RC, IBV_QP_EX_WITH_TSO)), EOPNOTSUPP);
}

TEST(ParentDomain, SharesItsProtectionDomainAndKeepsItsPartsBusy) {
  Pair pair;
  Peer& a = pair.a;
  ibv_td_init_attr no_options{};
  const auto td = own(ibv_alloc_td(a.context.get(), &no_options));
  ibv_parent_domain_init_attr attributes{.pd = a.pd.get(), .td = td.get()};
  auto parent = own(ibv_alloc_parent_domain(a.context.get(), &attributes));
  std::swap(a.pd, parent);
  a.qp = a.create_qp();
  std::swap(a.pd, parent);
  pair.connect();
  EXPECT_TRUE(pair.works());
  EXPECT_EQ(ibv_dealloc_td(td.get()), EBUSY);
  EXPECT_EQ(ibv_dealloc_pd(parent.get()), EBUSY);
  a.qp.reset();
}

}  // namespace
}  // namespace ibemu::test
