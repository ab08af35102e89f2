// Verbs from many threads at once. scripts/test-threads runs these under ThreadSanitizer.
#include <gtest/gtest.h>

#include <atomic>
#include <set>
#include <thread>

#include "tests/verbs/peer.h"

namespace ibemu::test {
namespace {

constexpr std::size_t kThreads = 8;
constexpr std::size_t kRounds = 500;

void in_threads(const std::function<void(std::size_t)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (std::size_t index = 0; index < kThreads; ++index) threads.emplace_back(work, index);
}

TEST(Threads, ShareOneQpAndOneCq) {
  Pair pair;
  pair.connect();
  const Peer& a = pair.a;
  const Peer& b = pair.b;
  std::array<std::atomic<std::size_t>, kThreads> sent{};
  std::atomic<std::size_t> received = 0;
  const auto poll = [&](const Peer& side) {
    ibv_wc wc{};
    if (ibv_poll_cq(side.cq.get(), 1, &wc) == 0) return;
    EXPECT_EQ(wc.status, IBV_WC_SUCCESS);
    ++(wc.opcode == IBV_WC_RECV ? received : sent.at(wc.wr_id));
  };

  in_threads([&](std::size_t index) {
    ibv_sge from = a.sge(0, 2 * kMtu);
    ibv_sge to = b.sge(0, 2 * kMtu);
    for (std::size_t round = 0; round < kRounds; ++round) {
      ibv_recv_wr receive{.sg_list = &to, .num_sge = 1};
      ibv_recv_wr* bad = nullptr;
      await([&] { return poll(b), ibv_post_recv(b.qp.get(), &receive, &bad) == 0; });
      must(a.post({.wr_id = index,
                   .sg_list = &from,
                   .num_sge = 1,
                   .opcode = IBV_WR_SEND,
                   .send_flags = IBV_SEND_SIGNALED}));
      await([&] { return poll(a), sent[index] > round; });
    }
  });

  await([&] { return poll(b), received == kThreads * kRounds; });
  for (const auto& count : sent) EXPECT_EQ(count, kRounds);
}

/// Half of the threads come in through each adapter, and the CPU joins in.
TEST(Threads, AtomicsAreAtomicAcrossQpsAdaptersAndTheCpu) {
  alignas(8) std::uint64_t counter = 0;
  std::array<std::vector<std::uint64_t>, kThreads> seen;
  std::array<Pair, kThreads> pairs;

  in_threads([&](std::size_t index) {
    Pair& pair = pairs[index];
    pair.connect();
    Peer& from = index % 2 == 0 ? pair.a : pair.b;
    const Peer& to = index % 2 == 0 ? pair.b : pair.a;
    for (std::size_t round = 0; round < kRounds; ++round) {
      const auto mr = own(ibv_reg_mr(to.pd.get(), &counter, sizeof counter, kAllAccess));
      must(from.post(IBV_WR_ATOMIC_FETCH_AND_ADD, from.sge(0, 8),
                     {reinterpret_cast<std::uintptr_t>(&counter), mr->rkey}));
      seen[index].push_back(std::atomic_ref { counter } ++);
      ASSERT_EQ(from.status(), IBV_WC_SUCCESS);
      seen[index].push_back(from.word(0));
    }
  });

  std::set<std::uint64_t> distinct;
  for (const auto& values : seen) distinct.insert(values.begin(), values.end());
  EXPECT_EQ(counter, 2 * kThreads * kRounds);
  EXPECT_EQ(distinct.size(), counter);
}

TEST(Threads, ATargetAnswersWhileItsThreadsFightOverOtherVerbs) {
  Pair pair;
  pair.connect();
  std::vector<std::jthread> busy(kThreads);
  for (std::jthread& thread : busy) {
    thread = std::jthread{[&](const std::stop_token& stop) {
      while (!stop.stop_requested()) own(ibv_alloc_pd(pair.b.context.get()));
    }};
  }
  for (int i = 0; i < 50; ++i) {
    must(pair.a.post(IBV_WR_RDMA_WRITE, pair.a.sge(0, 8), pair.b.remote()));
    ASSERT_EQ(pair.a.status(), IBV_WC_SUCCESS);
  }
}

TEST(Threads, OpenDevicesWaitForEventsAndCloseThemAllAtOnce) {
  in_threads([](std::size_t /*index*/) {
    for (int round = 0; round < 10; ++round) {
      Pair pair;
      pair.connect();
      must(ibv_req_notify_cq(pair.b.cq.get(), 0));
      must(pair.b.post_receive(pair.b.sge(0, 8)));
      must(pair.a.post(IBV_WR_SEND, pair.a.sge(0, 8)));
      ibv_cq* cq = nullptr;
      void* context = nullptr;
      must(ibv_get_cq_event(pair.b.channel.get(), &cq, &context));
      ibv_ack_cq_events(cq, 1);
      EXPECT_EQ(pair.b.status(), IBV_WC_SUCCESS);
    }
  });
}

/// A thread that was cancelled inside a verb would take the data-path lock with it.
TEST(Threads, NoVerbOfTheDataPathIsACancellationPoint) {
  Pair pair;
  ibv_qp_init_attr_ex attributes{.send_cq = pair.a.cq.get(),
                                 .recv_cq = pair.a.cq.get(),
                                 .cap = PeerOptions{}.capacity,
                                 .qp_type = IBV_QPT_RC,
                                 .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                 .pd = pair.a.pd.get(),
                                 .send_ops_flags = IBV_QP_EX_WITH_SEND};
  pair.a.qp = own(ibv_create_qp_ex(pair.a.context.get(), &attributes));
  pair.connect();
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(pair.a.qp.get());
  const ibv_sge data = pair.a.sge(0, 4 * kMtu);
  const auto poll = [](const Peer& side) {
    ibv_wc wc{};
    while (ibv_poll_cq(side.cq.get(), 1, &wc) == 0) continue;
    return wc.status;
  };

  std::size_t rounds = 0;
  bool was_cancelled = true;
  std::jthread{[&] {
    pthread_cancel(pthread_self());
    for (; rounds < kRounds; ++rounds) {
      must(ibv_req_notify_cq(pair.b.cq.get(), 0));
      must(pair.b.post_receive(pair.b.sge(0, data.length)));
      ibv_wr_start(qp);
      qp->wr_flags = IBV_SEND_SIGNALED;
      ibv_wr_send(qp);
      ibv_wr_set_sge_list(qp, 1, &data);
      must(ibv_wr_complete(qp));
      must(poll(pair.b) | poll(pair.a));
      must(pair.b.post(IBV_WR_RDMA_WRITE, pair.b.sge(0, 8), pair.a.remote()));
      must(poll(pair.b));
    }
    pthread_testcancel();
    was_cancelled = false;
  }}.join();
  EXPECT_EQ(rounds, kRounds);
  EXPECT_TRUE(was_cancelled);
}

}  // namespace
}  // namespace ibemu::test
