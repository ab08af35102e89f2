#include "switchd/attach/inbox.h"

#include <gtest/gtest.h>

#include <memory>
#include "ipc/bypass/bypass.h"

namespace ibemu::switchd {
namespace {

using namespace std::chrono_literals;

class InboxTest : public testing::Test {
 protected:
  static constexpr std::size_t kSize = 4096;

  bool put_next() {
    std::array<std::uint8_t, kSize> packet{};
    store_be<4>(packet, 0, written);
    if (!inbox.put(packet)) return false;
    ++written;
    return true;
  }

  void fill() {
    while (inbox.admits()) ASSERT_TRUE(put_next());
  }

  void pause() {
    fill();
    ASSERT_FALSE(inbox.service(now).resume);
    ASSERT_EQ(inbox.deadline(), now + Inbox::kPausedAfter);
    now += Inbox::kPausedAfter;
    ASSERT_TRUE(inbox.service(now).resume);
  }

  /// Returns false if the ring is empty.
  bool read_next() {
    const Bytes packet = reader.peek();
    if (packet.empty()) return false;
    EXPECT_EQ(load_be<std::uint32_t>(packet, 0), read++);
    reader.pop(packet);
    static_cast<void>(reader.release());
    return true;
  }

  std::unique_ptr<ipc::Ring> ring = std::make_unique<ipc::Ring>();
  ipc::RingReader reader{*ring};
  Inbox inbox{*ring};
  Instant now{1h};
  std::uint32_t written = 0;
  std::uint32_t read = 0;
};

TEST_F(InboxTest, ASlowReaderPushesBackForAsLongAsItMoves) {
  for (int round = 0; round < 100; ++round) {
    fill();
    ASSERT_FALSE(inbox.service(now).resume);
    now += Inbox::kPausedAfter - 1ns;
    ASSERT_FALSE(inbox.service(now).resume);
    for (int i = 0; i < 4; ++i) ASSERT_TRUE(read_next());
    ASSERT_TRUE(inbox.service(now).resume);
    ASSERT_FALSE(inbox.is_congested());
  }
}

TEST_F(InboxTest, APausedReadersPacketsWaitUpToTheBoundAndKeepTheirOrder) {
  pause();
  const std::uint32_t in_ring = written;
  while (inbox.admits() && put_next()) continue;
  EXPECT_EQ(written - in_ring, Inbox::kMaxBacklog / kSize);
  EXPECT_FALSE(inbox.admits());

  while (read_next()) inbox.service(now);
  EXPECT_EQ(read, written);
  EXPECT_FALSE(inbox.is_congested());
}

TEST_F(InboxTest, PacketsAreDroppedOnlyForAReaderThatHasLongStoodStill) {
  const Instant stopped = now;
  pause();
  fill();
  EXPECT_FALSE(inbox.service(stopped + Inbox::kStoppedAfter - 1ns).resume);
  EXPECT_EQ(inbox.deadline(), stopped + Inbox::kStoppedAfter);

  EXPECT_TRUE(inbox.service(stopped + Inbox::kStoppedAfter).resume);
  EXPECT_TRUE(inbox.admits());
  EXPECT_FALSE(put_next());
  EXPECT_EQ(inbox.deadline(), std::nullopt);
}

TEST_F(InboxTest, NoticesHaveRoomOfTheirOwnButNotWithoutEnd) {
  pause();
  while (put_next()) continue;
  std::size_t notices = 0;
  while (inbox.put_notice(ipc::BypassNotice{}.bytes())) ++notices;
  EXPECT_EQ(notices, Inbox::kRoomForNotices / sizeof(ipc::BypassNotice));
}

TEST_F(InboxTest, AReaderThatGoesToAndFroMakesNoProgress) {
  fill();
  ring->consumed = 64;
  inbox.service(now);
  ring->consumed = 0;
  EXPECT_TRUE(inbox.service(now + Inbox::kPausedAfter).resume);
}

TEST_F(InboxTest, AReaderThatMovesAgainPushesBackAgain) {
  pause();
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(put_next());
  ASSERT_TRUE(read_next());
  inbox.service(now);
  EXPECT_FALSE(inbox.admits());
}

TEST_F(InboxTest, APauseThatQueuedNothingIsForgotten) {
  pause();
  while (read_next()) continue;
  fill();
  EXPECT_FALSE(inbox.service(now).resume);
}

}  // namespace
}  // namespace ibemu::switchd
