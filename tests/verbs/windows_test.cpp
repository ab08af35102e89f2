#include <gtest/gtest.h>

#include "tests/verbs/peer.h"

namespace ibemu::test {
namespace {

/// `b` opens the second kilobyte of its memory to `a`.
class Windows : public testing::Test, protected Pair {
 protected:
  Windows() { connect(); }

  ibv_mw_bind_info range(unsigned access = IBV_ACCESS_REMOTE_WRITE) const {
    return {b.mr.get(), b.remote(1024).address, 1024, access};
  }

  ibv_wc_status bind(const ibv_mw_bind_info& info) {
    if (window->type == IBV_MW_TYPE_1) {
      ibv_mw_bind request{.send_flags = IBV_SEND_SIGNALED, .bind_info = info};
      must(ibv_bind_mw(b.qp.get(), window.get(), &request));
      rkey = window->rkey;
    } else {
      ibv_send_wr wr = b.request(IBV_WR_BIND_MW, nullptr);
      wr.bind_mw = {window.get(), rkey = ibv_inc_rkey(rkey), info};
      must(b.post(wr));
    }
    return b.status();
  }

  void open(ibv_mw_type type) {
    window = own(ibv_alloc_mw(b.pd.get(), type));
    rkey = window->rkey;
  }

  ibv_wc_status invalidate(Peer& side, ibv_wr_opcode opcode) const {
    ibv_send_wr wr = side.request(opcode, nullptr);
    wr.invalidate_rkey = rkey;
    must(side.post(wr));
    return side.status();
  }

  ibv_wc_status access(std::size_t offset, ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE) {
    must(a.post(opcode, a.sge(0, 8), {b.remote(offset).address, rkey}));
    return a.status();
  }

  void reconnect() {
    for (const Peer* side : {&a, &b}) must(side->move_to(IBV_QPS_RESET));
    connect();
  }

  Owned<ibv_mw> window;
  std::uint32_t rkey = 0;
};

TEST_F(Windows, OpenOnlyTheirRangeWithOnlyTheirRights) {
  for (const ibv_mw_type type : {IBV_MW_TYPE_1, IBV_MW_TYPE_2}) {
    open(type);
    EXPECT_EQ(access(1024), IBV_WC_REM_ACCESS_ERR);
    reconnect();
    ASSERT_EQ(bind(range()), IBV_WC_SUCCESS);
    EXPECT_EQ(ibv_dereg_mr(b.mr.get()), EBUSY);
    EXPECT_EQ(access(2040), IBV_WC_SUCCESS);
    EXPECT_EQ(b.word(2040), a.word(0));
    EXPECT_EQ(access(2041), IBV_WC_REM_ACCESS_ERR);
    reconnect();
    EXPECT_EQ(access(1024, IBV_WR_RDMA_READ), IBV_WC_REM_ACCESS_ERR);
    reconnect();
  }
}

TEST_F(Windows, BindingType1AgainRevokesTheOldKeyAndLengthZeroUnbinds) {
  open(IBV_MW_TYPE_1);
  must(bind(range()));
  const std::uint32_t old_key = rkey;
  must(bind(range()));
  EXPECT_EQ(access(1024), IBV_WC_SUCCESS);
  rkey = old_key;
  EXPECT_EQ(access(1024), IBV_WC_REM_ACCESS_ERR);
  reconnect();
  must(bind({}));
  EXPECT_EQ(access(1024), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(ibv_dereg_mr(b.mr.release()), 0);
}

TEST_F(Windows, ABindThatBreaksARuleFails) {
  const auto unbindable = b.register_memory(kAllAccess);
  const auto read_only = b.register_memory(IBV_ACCESS_MW_BIND);
  const std::uint64_t start = b.remote().address;
  open(IBV_MW_TYPE_2);
  for (const ibv_mw_bind_info wrong :
       {ibv_mw_bind_info{unbindable.get(), start, 8, IBV_ACCESS_REMOTE_READ},
        ibv_mw_bind_info{read_only.get(), start, 8, IBV_ACCESS_REMOTE_WRITE},
        ibv_mw_bind_info{b.mr.get(), start + 1, Peer::kMemory, IBV_ACCESS_REMOTE_READ}}) {
    EXPECT_EQ(bind(wrong), IBV_WC_MW_BIND_ERR);
    EXPECT_EQ(b.state(), IBV_QPS_ERR);
    reconnect();
  }
  EXPECT_EQ(bind(range()), IBV_WC_SUCCESS);
  EXPECT_EQ(bind(range()), IBV_WC_MW_BIND_ERR);
}

TEST_F(Windows, Type2ServesOnlyTheQpThatBoundIt) {
  open(IBV_MW_TYPE_2);
  must(bind(range()));
  const auto binder = std::exchange(b.qp, b.create_qp());
  reconnect();
  EXPECT_EQ(access(1024), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Windows, Type2CanBeZeroBased) {
  open(IBV_MW_TYPE_2);
  must(bind(range(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ZERO_BASED)));
  must(a.post(IBV_WR_RDMA_WRITE, a.sge(0, 8), {8, rkey}));
  EXPECT_EQ(a.status(), IBV_WC_SUCCESS);
  EXPECT_EQ(b.word(1032), a.word(0));
}

TEST_F(Windows, Type2IsInvalidatedLocallyOrByASend) {
  open(IBV_MW_TYPE_2);
  must(bind(range()));
  EXPECT_EQ(invalidate(b, IBV_WR_LOCAL_INV), IBV_WC_SUCCESS);
  EXPECT_EQ(access(1024), IBV_WC_REM_ACCESS_ERR);
  reconnect();

  must(bind(range()));
  must(b.post_receive(b.sge(0, 8)));
  EXPECT_EQ(invalidate(a, IBV_WR_SEND_WITH_INV), IBV_WC_SUCCESS);
  const ibv_wc wc = b.completion();
  EXPECT_EQ(wc.wc_flags, IBV_WC_WITH_INV);
  EXPECT_EQ(wc.invalidated_rkey, rkey);
  EXPECT_EQ(access(1024), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Windows, ARegionsKeyCannotBeInvalidated) {
  rkey = b.mr->rkey;
  must(b.post_receive(b.sge(0, 8)));
  EXPECT_EQ(invalidate(a, IBV_WR_SEND_WITH_INV), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(b.status(), IBV_WC_LOC_ACCESS_ERR);
  reconnect();
  EXPECT_EQ(invalidate(b, IBV_WR_LOCAL_INV), IBV_WC_MW_BIND_ERR);
}

}  // namespace
}  // namespace ibemu::test
