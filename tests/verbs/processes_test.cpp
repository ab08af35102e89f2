// fork(), exec(), descriptors that the program closes, and processes that die.
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "os/unix_socket.h"
#include "tests/verbs/children.h"
#include "tests/verbs/peer.h"

namespace ibemu::test {
namespace {

bool a_new_pair_works() {
  Pair pair;
  pair.connect();
  return pair.works();
}

/// AddressSanitizer's allocator has a lock for each size, which a starting thread holds for a
/// moment.
TEST(Processes, AChildThatIsForkedJustAfterTheDeviceWasOpenedCanAllocate) {
  const auto allocates_every_small_size = [] {
    std::vector<std::string> blocks;
    blocks.reserve(4096);
    for (std::size_t count = 0; count < 4096; ++count) blocks.emplace_back(count % 256, 'x');
    return blocks.back().ends_with('x');
  };
  for (int round = 0; round < 100; ++round) {
    const Owned<ibv_context> context = open_device("ibemu0");
    ASSERT_TRUE(succeeds_in_child(allocates_every_small_size)) << "in round " << round;
  }
}

class Fork : public testing::Test, protected Pair {
 protected:
  Fork() { connect(); }
  void TearDown() override {
    EXPECT_TRUE(works());
    EXPECT_TRUE(a.is_quiet() && b.is_quiet());
  }
};

TEST_F(Fork, AChildThatDestroysEverythingLeavesTheParentsObjects) {
  must(ibv_req_notify_cq(b.cq.get(), 0));
  ASSERT_TRUE(works());
  EXPECT_TRUE(succeeds_in_child([this] {
    std::destroy_at(&a);
    std::destroy_at(&b);
    return true;
  }));
  EXPECT_TRUE(is_readable(b.channel->fd));
}

TEST_F(Fork, AChildCannotSendOnTheParentsQp) {
  EXPECT_TRUE(succeeds_in_child([this] {
    return a.post(IBV_WR_SEND, a.sge(0, 8)) == EINVAL && a.move_to(IBV_QPS_ERR) == EPERM;
  }));
}

TEST_F(Fork, AChildCanOpenTheDeviceItself) { EXPECT_TRUE(succeeds_in_child(a_new_pair_works)); }

TEST_F(Fork, AChildCanMakeNewQpsOnInheritedObjects) {
  EXPECT_TRUE(succeeds_in_child([this] {
    a.qp = a.create_qp();
    b.qp = b.create_qp();
    connect();
    must(ibv_req_notify_cq(b.cq.get(), 0));
    return works() && is_readable(b.channel->fd);
  }));
  EXPECT_FALSE(is_readable(b.channel->fd));
}

TEST_F(Fork, AChildCanHaveDeviceMemoryOnAnInheritedContext) {
  EXPECT_TRUE(succeeds_in_child([this] {
    ibv_alloc_dm_attr size{.length = 64};
    return ibv_free_dm(own(ibv_alloc_dm(a.context.get(), &size)).release()) == 0;
  }));
}

TEST_F(Fork, AChildCanCloseEveryDescriptorAndStartAgainOrExec) {
  EXPECT_TRUE(succeeds_in_child([] { return close_range(3, ~0U, 0) == 0 && a_new_pair_works(); }));
  EXPECT_TRUE(succeeds_in_child([] {
    execl("/bin/sh", "sh", "-c", "! ls -l /proc/$$/fd | grep -q 'socket:\\|memfd:'", nullptr);
    return false;
  }));
}

TEST_F(Fork, HappensSafelyInTheMiddleOfTraffic) {
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 16; ++i) must(a.post(IBV_WR_RDMA_WRITE, a.sge(0, 65536), b.remote()));
    EXPECT_TRUE(succeeds_in_child([this] { return b.lid() != 0; }));
    for (int i = 0; i < 16; ++i) ASSERT_EQ(a.status(), IBV_WC_SUCCESS);
  }
}

TEST_F(Fork, ADuplicateOfAChannelHearsItsEvents) {
  const os::FileDescriptor copy{dup(b.channel->fd)};
  close(dup(b.context->cmd_fd));
  must(ibv_req_notify_cq(b.cq.get(), 0));
  ASSERT_TRUE(works());
  EXPECT_TRUE(is_readable(copy.get()));
}

TEST(Descriptors, OnesThatTakeTheNumbersOfOursAreLeftAlone) {
  EXPECT_TRUE(succeeds_in_child([] {
    auto* pair = new Pair;  // Never destroyed, since libibverbs would close what is not its own.
    pair->connect([](ibv_qp_attr& qp) { qp.timeout = 8; });
    must(close_range(3, ~0U, 0));
    std::vector<std::pair<os::FileDescriptor, os::FileDescriptor>> sockets(32);
    for (auto& ends : sockets) ends = os::socket_pair(SOCK_STREAM);
    must(ibv_req_notify_cq(pair->a.cq.get(), 0));
    must(pair->a.post(IBV_WR_SEND, pair->a.sge(0, 8)));
    return pair->a.status() != IBV_WC_SUCCESS && std::ranges::none_of(sockets, [](auto& ends) {
             return is_readable(ends.first.get()) || is_readable(ends.second.get());
           });
  }));
}

TEST(Close, TheLastContextTakesTheThreadAlongEvenIfObjectsAreLeft) {
  const auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator{"/proc/self/task"});
  };
  await([&] { return threads() == 1; });
  Peer peer{"ibemu0"};
  EXPECT_EQ(threads(), 2);
  peer.context.reset();
  await([&] { return threads() == 1; });
}

TEST(Kill, APeerThatHasForkedIsGoneAllTheSameAndOthersGoOn) {
  Pair bystanders;
  bystanders.connect();
  Peer survivor{"ibemu0"};
  struct Details {
    Address address;
    Remote memory;
  } victim;
  auto [ours, theirs] = os::socket_pair(SOCK_SEQPACKET);
  const pid_t pid = spawn([&, address = survivor.address()] {
    ours = {};
    const Peer peer{"ibemu1"};
    peer.connect(address);
    const auto wait_for_the_test_to_end = [&] { return read(theirs.get(), &victim, 1) == 0; };
    spawn(wait_for_the_test_to_end);
    victim = {peer.address(), peer.remote()};
    return write(theirs.get(), &victim, sizeof victim) > 0 && wait_for_the_test_to_end();
  });
  ASSERT_EQ(read(ours.get(), &victim, sizeof victim), sizeof victim);
  survivor.connect(victim.address, [](ibv_qp_attr& qp) { qp.timeout = 16; });
  must(survivor.post(IBV_WR_RDMA_WRITE, survivor.sge(0, 8), victim.memory));
  EXPECT_EQ(survivor.status(), IBV_WC_SUCCESS);

  must(kill(pid, SIGKILL));
  EXPECT_EQ(WTERMSIG(status_of(pid)), SIGKILL);
  must(survivor.post(IBV_WR_RDMA_WRITE, survivor.sge(0, 8), victim.memory));
  EXPECT_TRUE(bystanders.works());
  EXPECT_EQ(survivor.status(), IBV_WC_RETRY_EXC_ERR);
}

}  // namespace
}  // namespace ibemu::test
