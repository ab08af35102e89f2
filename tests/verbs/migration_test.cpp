// Automatic path migration, from the adapters' first ports to their second.
#include <gtest/gtest.h>

#include "tests/verbs/peer.h"

namespace ibemu::test {
namespace {

class Migration : public testing::Test, protected Pair {
 protected:
  static void load_alternate(const Peer& side, std::uint16_t peer_lid) {
    ibv_qp_attr attributes{.path_mig_state = IBV_MIG_REARM,
                           .alt_ah_attr = {.dlid = peer_lid, .port_num = 2},
                           .alt_port_num = 2,
                           .alt_timeout = 19};
    must(ibv_modify_qp(side.qp.get(), &attributes, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE));
  }

  /// Each end is armed by the first packet in which the other says that it is ready.
  void arm(std::uint16_t lid_that_b_expects) {
    load_alternate(a, b.lid(2));
    load_alternate(b, lid_that_b_expects);
    EXPECT_EQ(a.query().path_mig_state, IBV_MIG_REARM);
    ASSERT_TRUE(works());
    for (const Peer* side : {&a, &b}) EXPECT_EQ(side->query().path_mig_state, IBV_MIG_ARMED);
  }

  void ask_to_migrate() const {
    ibv_qp_attr attributes{.path_mig_state = IBV_MIG_MIGRATED};
    must(ibv_modify_qp(a.qp.get(), &attributes, IBV_QP_PATH_MIG_STATE));
  }

  void expect_both_migrated() const {
    for (const Peer* side : {&a, &b}) {
      EXPECT_EQ(side->event().event_type, IBV_EVENT_PATH_MIG);
      EXPECT_EQ(side->query().port_num, 2);
      EXPECT_EQ(side->query().path_mig_state, IBV_MIG_MIGRATED);
    }
  }
};

TEST_F(Migration, OnRequestTakesThePeerAlong) {
  connect();
  arm(a.lid(2));
  ask_to_migrate();
  EXPECT_TRUE(works());
  expect_both_migrated();
}

TEST_F(Migration, HappensByItselfWhenTheRetriesRunOut) {
  connect();
  arm(a.lid(2));
  must(a.move_to(IBV_QPS_SQD));
  ibv_qp_attr to_nowhere{.ah_attr = {.dlid = 999, .port_num = 1}, .timeout = 8};
  must(ibv_modify_qp(a.qp.get(), &to_nowhere, IBV_QP_AV | IBV_QP_TIMEOUT));
  must(a.move_to(IBV_QPS_RTS));

  EXPECT_TRUE(works());
  expect_both_migrated();
}

TEST_F(Migration, ToAPathThatThePeerDoesNotExpectIsAnError) {
  connect();
  arm(999);
  ask_to_migrate();
  must(a.post(IBV_WR_RDMA_WRITE, a.sge(0, 8), b.remote()));
  EXPECT_EQ(b.event().event_type, IBV_EVENT_PATH_MIG_ERR);
  EXPECT_EQ(b.query().port_num, 1);
}

TEST_F(Migration, NeedsAnAlternatePath) {
  connect();
  ibv_qp_attr attributes{.path_mig_state = IBV_MIG_REARM};
  EXPECT_EQ(ibv_modify_qp(a.qp.get(), &attributes, IBV_QP_PATH_MIG_STATE), EINVAL);
}

}  // namespace
}  // namespace ibemu::test
