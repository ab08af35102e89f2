// This ends the fabric, so it has a run of its own.
#include <gtest/gtest.h>

#include <csignal>

#include "tests/verbs/daemon_pid.h"
#include "tests/verbs/peer.h"

namespace ibemu::test {
namespace {

TEST(DaemonDeath, IsAFatalEventAndFlushesAndWakesSleepers) {
  Pair pair;
  auto& [a, b] = pair;
  pair.connect([](ibv_qp_attr& qp) { qp.timeout = 0; });
  must(a.post(IBV_WR_SEND, a.sge(0, 8)));  // With no receive, it is retried for ever.
  must(a.post_receive(a.sge(0, 8)));
  must(ibv_req_notify_cq(a.cq.get(), 0));

  must(kill(daemon_pid(), SIGKILL));

  await([&] { return is_readable(pair.a.channel->fd); });
  for (const Peer* side : {&a, &b}) EXPECT_EQ(side->event().event_type, IBV_EVENT_DEVICE_FATAL);
  EXPECT_EQ(a.status(), IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(a.status(), IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(b.post(IBV_WR_SEND, b.sge(0, 8)), 0);
  EXPECT_EQ(b.status(), IBV_WC_WR_FLUSH_ERR);
  EXPECT_THROW(a.create_qp(), std::system_error);
  EXPECT_EQ(errno, EIO);
  EXPECT_EQ(ibv_destroy_qp(a.qp.release()), 0);
}

}  // namespace
}  // namespace ibemu::test
