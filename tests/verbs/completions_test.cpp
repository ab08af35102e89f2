// CQs, completion channels and asynchronous events.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <algorithm>
#include <ctime>

#include <atomic>
#include <csignal>
#include <functional>
#include <thread>
#include <utility>

#include "tests/verbs/peer.h"

namespace ibemu::test {
namespace {

thread_local std::function<void()> during_next_yield;

class Completions : public testing::Test, protected Pair {
 protected:
  Completions() { connect(); }

  /// Returns once `b` has the message's completion, unpolled.
  void send(unsigned flags = 0) {
    must(b.post_receive(b.sge(0, 8)));
    must(a.post(IBV_WR_SEND, a.sge(0, 8), {}, flags));
    must(a.status());
  }

  bool b_has_event() const {
    b.query();  // Waits for whichever thread is still handling the last packet.
    return is_readable(b.channel->fd);
  }

  int get_event() const {
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    if (ibv_get_cq_event(b.channel.get(), &cq, &context) != 0) return errno;
    EXPECT_EQ(cq, b.cq.get());
    EXPECT_EQ(context, &b);
    ibv_ack_cq_events(cq, 1);
    return 0;
  }
};

TEST_F(Completions, ArmingGivesAnEventForACompletionThatNoEventHasAnnounced) {
  send();
  must(ibv_req_notify_cq(b.cq.get(), 1));
  EXPECT_FALSE(b_has_event());
  must(ibv_req_notify_cq(b.cq.get(), 0));
  EXPECT_EQ(get_event(), 0);
  must(ibv_req_notify_cq(b.cq.get(), 0));
  EXPECT_FALSE(b_has_event());
}

TEST_F(Completions, ArmingForSolicitedGivesAnEventOnlyWhileSuchACompletionIsUnpolled) {
  send(IBV_SEND_SOLICITED);
  send();
  must(ibv_req_notify_cq(b.cq.get(), 1));
  EXPECT_EQ(get_event(), 0);

  send(IBV_SEND_SOLICITED);
  send();
  for (int polled = 0; polled < 3; ++polled) b.completion();
  must(ibv_req_notify_cq(b.cq.get(), 1));
  EXPECT_FALSE(b_has_event());
}

TEST_F(Completions, WallClockTimesAreStableAndInOrder) {
  constexpr int kCount = 500;
  ibv_cq_init_attr_ex attributes{.cqe = kCount,
                                 .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK};
  a.qp.reset();
  ibv_cq_ex* cq = ibv_create_cq_ex(a.context.get(), &attributes);
  a.cq = own(ibv_cq_ex_to_cq(cq));
  a.qp = a.create_qp({.capacity = {1, kCount, 1, 1, 0}});
  a.connect(b.address(), {}, IBV_QPS_INIT);
  for (int i = 0; i < kCount; ++i) must(a.post_receive(a.sge(0, 8)));
  must(a.move_to(IBV_QPS_ERR));

  std::vector<std::uint64_t> times;
  ibv_poll_cq_attr none{};
  for (int error = ibv_start_poll(cq, &none); error == 0; error = ibv_next_poll(cq)) {
    times.push_back(ibv_wc_read_completion_wallclock_ns(cq));
    ASSERT_EQ(ibv_wc_read_completion_wallclock_ns(cq), times.back());
  }
  ibv_end_poll(cq);
  ASSERT_EQ(times.size(), kCount);
  EXPECT_TRUE(std::ranges::is_sorted(times));
  EXPECT_NEAR(times.front() / 1e9, std::time(nullptr), 60);
}

TEST_F(Completions, ArmingGivesOneEventForALaterCompletion) {
  send();
  b.completion();
  must(ibv_req_notify_cq(b.cq.get(), 0));
  EXPECT_FALSE(b_has_event());
  send();
  send();
  EXPECT_EQ(get_event(), 0);
  EXPECT_FALSE(b_has_event());
}

TEST_F(Completions, ACqMayNameAnyOfSeveralVectors) {
  const int vectors = b.context->num_comp_vectors;
  ASSERT_GT(vectors, 1);
  EXPECT_EQ(error_of(ibv_create_cq(b.context.get(), 1, nullptr, b.channel.get(), vectors - 1)), 0);
  EXPECT_EQ(error_of(ibv_create_cq(b.context.get(), 1, nullptr, b.channel.get(), vectors)), EINVAL);
}

TEST_F(Completions, SolicitedOnlyWaitsForASolicitedMessageOrAnError) {
  must(ibv_req_notify_cq(b.cq.get(), 1));
  send();
  EXPECT_FALSE(b_has_event());
  send(IBV_SEND_SOLICITED);
  EXPECT_EQ(get_event(), 0);

  must(ibv_req_notify_cq(b.cq.get(), 1));
  must(b.post_receive(b.sge(0, 8)));
  must(b.move_to(IBV_QPS_ERR));
  EXPECT_EQ(get_event(), 0);
}

TEST_F(Completions, APollReturnsWhatCameWhileItYielded) {
  bool was_sent = false;
  during_next_yield = [&] {
    send();
    was_sent = true;
  };
  ibv_wc wc{};
  int count = 0;
  while (!was_sent) count = ibv_poll_cq(b.cq.get(), 1, &wc);
  EXPECT_EQ(count, 1);
}

TEST_F(Completions, ChannelsAreNonBlockingOnRequest) {
  for (const int fd : {b.channel->fd, b.context->async_fd}) must(fcntl(fd, F_SETFL, O_NONBLOCK));
  EXPECT_EQ(get_event(), EAGAIN);
  ibv_async_event event{};
  EXPECT_EQ(ibv_get_async_event(b.context.get(), &event), -1);
  EXPECT_EQ(errno, EAGAIN);
}

TEST_F(Completions, ASignalInterruptsTheWaitForAnEvent) {
  struct sigaction action{};
  struct sigaction before{};
  action.sa_handler = [](int) {};
  must(sigaction(SIGUSR1, &action, &before));
  std::atomic<int> result = -1;
  std::jthread waiter{[&] { result = get_event(); }};
  await([&] { return pthread_kill(waiter.native_handle(), SIGUSR1), result != -1; });
  waiter.join();
  EXPECT_EQ(result, EINTR);
  must(sigaction(SIGUSR1, &before, nullptr));
}

TEST_F(Completions, NoEventIsLostWhenThousandsAreUnread) {
  constexpr int kEvents = 5000;
  must(b.move_to(IBV_QPS_ERR));
  for (int i = 0; i < kEvents; ++i) {
    must(ibv_req_notify_cq(b.cq.get(), 0));
    must(b.post_receive(b.sge(0, 8)));
    b.completion();
  }
  must(fcntl(b.channel->fd, F_SETFL, O_NONBLOCK));
  int count = 0;
  while (get_event() == 0) ++count;
  EXPECT_EQ(count, kEvents);
}

TEST_F(Completions, DestroyingACqTakesBackItsUnreadEvents) {
  must(ibv_req_notify_cq(b.cq.get(), 0));
  send();
  ASSERT_TRUE(b_has_event());
  b.qp.reset();
  EXPECT_EQ(ibv_destroy_cq(b.cq.release()), 0);
  EXPECT_FALSE(is_readable(b.channel->fd));
}

TEST_F(Completions, DestroyingACqWaitsForItsEventsToBeAcknowledged) {
  must(ibv_req_notify_cq(b.cq.get(), 0));
  send();
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  must(ibv_get_cq_event(b.channel.get(), &cq, &context));
  b.qp.reset();
  std::atomic<bool> acknowledged = false;
  const std::jthread destroyer{[&] {
    b.cq.reset();
    EXPECT_TRUE(acknowledged);
  }};
  Pair meanwhile;
  meanwhile.connect();
  EXPECT_TRUE(meanwhile.works());
  acknowledged = true;
  ibv_ack_cq_events(cq, 1);
}

TEST_F(Completions, ChannelsThatComeAndGoLeakNoDescriptors) {
  for (const std::size_t at_once : {1, 100}) {
    for (int round = 0; round < 50; ++round) {
      std::vector<Owned<ibv_comp_channel>> channels(at_once);
      for (auto& channel : channels) channel = own(ibv_create_comp_channel(a.context.get()));
      ASSERT_LT(channels.back()->fd, 50 + 2 * at_once);
    }
  }
}

TEST_F(Completions, ResizingKeepsTheEntries) {
  for (int i = 0; i < 5; ++i) send();
  EXPECT_EQ(ibv_resize_cq(b.cq.get(), 4), EINVAL);
  EXPECT_EQ(ibv_resize_cq(b.cq.get(), 5), 0);
  EXPECT_EQ(b.cq->cqe, 7);
  EXPECT_EQ(ibv_resize_cq(b.cq.get(), 1000), 0);
  EXPECT_EQ(b.cq->cqe, 1023);
  for (std::uint64_t wr_id = 1; wr_id <= 5; ++wr_id) EXPECT_EQ(b.completion().wr_id, wr_id);
}

TEST_F(Completions, AnOverrunIsFatalToTheCqAndAllItsQps) {
  must(ibv_resize_cq(b.cq.get(), 3));
  const auto bystander = b.create_qp();
  bring_up(bystander.get(), attributes_towards(a.address()));
  for (int i = 0; i < 4; ++i) send();

  const ibv_async_event first = b.event();
  EXPECT_EQ(first.event_type, IBV_EVENT_CQ_ERR);
  EXPECT_EQ(first.element.cq, b.cq.get());
  const std::array fatal{b.event(), b.event()};
  for (const ibv_async_event& event : fatal) EXPECT_EQ(event.event_type, IBV_EVENT_QP_FATAL);
  EXPECT_NE(fatal[0].element.qp, fatal[1].element.qp);
  EXPECT_EQ(b.state(), IBV_QPS_ERR);
  EXPECT_EQ(a.state(), IBV_QPS_RTS);

  std::array<ibv_wc, 8> entries{};
  EXPECT_EQ(ibv_poll_cq(b.cq.get(), entries.size(), entries.data()), 3);
  EXPECT_EQ(ibv_poll_cq(b.cq.get(), entries.size(), entries.data()), -EOVERFLOW);
}

std::uint64_t device_clock(ibv_context* context) {
  ibv_values_ex values{.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
  must(ibv_query_rt_values_ex(context, &values));
  return values.raw_clock.tv_sec * 1'000'000'000 + values.raw_clock.tv_nsec;
}

TEST(ExtendedCq, HasTheFieldsAndTheTimeOfEachCompletion) {
  Pair pair;
  auto& [a, b] = pair;
  ibv_cq_init_attr_ex attributes{
      .cqe = 4,
      .wc_flags = std::uint64_t{IBV_WC_STANDARD_FLAGS} | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  ibv_cq_ex* cq = ibv_create_cq_ex(b.context.get(), &attributes);
  b.qp.reset();
  b.cq = own(ibv_cq_ex_to_cq(cq));
  b.qp = b.create_qp();
  pair.connect();
  ibv_poll_cq_attr poll{};
  EXPECT_EQ(ibv_start_poll(cq, &poll), ENOENT);

  const std::uint64_t before = device_clock(b.context.get());
  must(b.post_receive(b.sge(0, 100)));
  ibv_sge data = a.sge(0, 10);
  ibv_send_wr wr = a.request(IBV_WR_SEND_WITH_IMM, &data);
  wr.imm_data = 0x01020304;
  must(a.post(wr));
  must(a.status());
  const std::uint64_t after = device_clock(b.context.get());

  ASSERT_EQ(ibv_start_poll(cq, &poll), 0);
  EXPECT_EQ(cq->wr_id, 1);
  EXPECT_EQ(ibv_wc_read_opcode(cq), IBV_WC_RECV);
  EXPECT_EQ(ibv_wc_read_byte_len(cq), 10);
  EXPECT_EQ(ibv_wc_read_imm_data(cq), 0x01020304);
  EXPECT_EQ(ibv_wc_read_slid(cq), a.lid());
  EXPECT_GT(ibv_wc_read_completion_ts(cq), before);
  EXPECT_LT(ibv_wc_read_completion_ts(cq), after);
  EXPECT_EQ(b.post_receive(b.sge(0, 8)), 0);  // Other verbs work in the middle of a poll.
  EXPECT_EQ(ibv_next_poll(cq), ENOENT);
  ibv_end_poll(cq);
}

}  // namespace
}  // namespace ibemu::test

extern "C" [[gnu::visibility("default")]] int sched_yield() noexcept {
  if (const auto step = std::exchange(ibemu::test::during_next_yield, {})) step();
  return static_cast<int>(syscall(SYS_sched_yield));
}
