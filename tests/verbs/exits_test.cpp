// Processes that end abruptly, or by the end of their last thread.
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "os/unix_socket.h"
#include "tests/verbs/children.h"
#include "tests/verbs/peer.h"

namespace ibemu::test {
namespace {

/// The target watches one word of its memory, and dies as soon as that has changed.
class DyingTarget {
 public:
  static constexpr std::size_t kWatched = 8184;

  explicit DyingTarget(const Peer& initiator) {
    auto [ours, theirs] = os::socket_pair(SOCK_SEQPACKET);
    pid_ = spawn([&, address = initiator.address()] { return serve(address, theirs.get()); });
    must(read(ours.get(), &details_, sizeof details_) == sizeof details_ ? 0 : EIO);
    initiator.connect(details_.address, [](ibv_qp_attr& qp) { qp.retry_cnt = 0; });
  }
  DyingTarget(const DyingTarget&) = delete;
  ~DyingTarget() { EXPECT_EQ(WTERMSIG(status_of(pid_)), SIGKILL); }

  Remote memory(std::size_t offset) const {
    return {details_.memory.address + offset, details_.memory.rkey};
  }

 private:
  bool serve(Address initiator, int socket) {
    Peer peer{"ibemu1"};
    peer.word(kWatched) = 0;
    peer.connect(initiator);
    must(peer.post_receive(peer.sge(kWatched, 8)));
    details_ = {peer.address(), peer.remote()};
    if (write(socket, &details_, sizeof details_) < 0) return false;
    while (std::atomic_ref{peer.word(kWatched)}.load() == 0) continue;
    return raise(SIGKILL) == 0;
  }

  struct {
    Address address;
    Remote memory;
  } details_;
  pid_t pid_;
};

class WhatTheTargetSaw : public testing::Test {
 protected:
  static constexpr std::size_t kWatched = DyingTarget::kWatched;

  /// `post` returns how many requests it has posted. A death can come at many points, so this tries
  /// many times.
  void expect_success(const std::function<int(const DyingTarget&)>& post) {
    for (int round = 0; round < 25 && !HasFailure(); ++round) {
      initiator.qp = initiator.create_qp();
      std::ranges::fill(initiator.memory, 1);
      const DyingTarget target{initiator};
      for (int left = post(target); left > 0; --left) EXPECT_EQ(initiator.status(), IBV_WC_SUCCESS);
    }
  }

  Peer initiator{"ibemu0"};
};

TEST_F(WhatTheTargetSaw, AWriteIsAcknowledged) {
  expect_success([&](const DyingTarget& target) {
    must(initiator.post(IBV_WR_RDMA_WRITE, initiator.sge(0, kWatched + 8), target.memory(0)));
    return 1;
  });
}

TEST_F(WhatTheTargetSaw, ASendIsAcknowledgedEvenBeforeItsCompletionIsPolled) {
  expect_success([&](const DyingTarget&) {
    must(initiator.post(IBV_WR_SEND, initiator.sge(0, 8)));
    return 1;
  });
}

TEST_F(WhatTheTargetSaw, AnAtomicAndTheReadBeforeItAreAnswered) {
  expect_success([&](const DyingTarget& target) {
    must(initiator.post(IBV_WR_RDMA_READ, initiator.sge(8, 4096), target.memory(0)));
    must(initiator.post(IBV_WR_ATOMIC_FETCH_AND_ADD, initiator.sge(0, 8), target.memory(kWatched)));
    return 2;
  });
  EXPECT_EQ(initiator.word(0), 0U);
}

constexpr int kStatusFromExitHandler = 7;

/// Runs `last_words` in an exit handler, after the main thread has left by pthread_exit() and
/// another thread has outlived it. Returns the wait status.
int end_with_last_thread(void (*last_words)(int, void*)) {
  std::fflush(nullptr);
  const pid_t child = os::checked(fork(), "fork");
  if (child != 0) return status_of(child);
  alarm(120);
  // A thread that fork() has made the main one has GoogleTest's frames above it, which would stop
  // the unwinding. So a fresh thread forks again.
  std::thread{[=] {
    if (const pid_t inner = fork(); inner != 0) _exit(WEXITSTATUS(status_of(inner)));
    alarm(120);
    auto* pair = new Pair;
    pair->connect();
    on_exit(last_words, pair);
    std::thread{[main = pthread_self()] { pthread_join(main, nullptr); }}.detach();
    pthread_exit(nullptr);
  }}.join();
  _exit(1);
}

TEST(LastThread, EndsTheProcessAndItsExitHandlersCanUseTheDevice) {
  const int status = end_with_last_thread([](int, void* argument) {
    auto* pair = static_cast<Pair*>(argument);
    const bool works = pair->works();
    delete pair;
    _exit(works ? kStatusFromExitHandler : 1);
  });
  EXPECT_EQ(WEXITSTATUS(status), kStatusFromExitHandler);
}

}  // namespace
}  // namespace ibemu::test
