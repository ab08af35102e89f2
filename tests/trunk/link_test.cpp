// What every medium must do, between two processes.
#include "os/clock.h"
#include "tests/trunk/link_fixture.h"

namespace ibemu::trunk {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

struct Case {
  const char* name;
  Kind kind;
  std::size_t mtu;
  const char* description;
};

void PrintTo(const Case& each, std::ostream* out) { *out << each.name; }

struct TrunkLink : LinkFixture, testing::WithParamInterface<Case> {
  void SetUp() override { lay(GetParam().kind, GetParam().mtu); }
};

TEST_P(TrunkLink, ComesUpAndNamesItsMedium) {
  ASSERT_TRUE(connect());
  EXPECT_EQ(trunk->status().medium, GetParam().description);
  EXPECT_EQ(trunk->status().cause, "");
  EXPECT_EQ(heard.ups, 1);
}

TEST_P(TrunkLink, CarriesManyWindowsOfPacketsOfEverySizeWithNoLoss) {
  ASSERT_TRUE(connect());
  EXPECT_TRUE(echoes(10'000));
  EXPECT_EQ(discarded(Discard::kLost), 0);
}

TEST_P(TrunkLink, CarriesFlowControlAndMessages) {
  ASSERT_TRUE(connect());
  const wire::FlowControl credit{.fctbs = 1, .vl = Vl{2}, .fccl = 3};
  const std::vector<std::string> messages{"", numbered_message(1, 3'000'000), "last"};
  ASSERT_TRUE(trunk->send_flow_control(credit));
  for (const std::string& message : messages) ASSERT_TRUE(trunk->send_message(message));
  ASSERT_TRUE(until([&] { return heard.messages.size() == messages.size(); }));
  EXPECT_TRUE(heard.messages == messages);
  EXPECT_THAT(heard.credits, ElementsAre(credit));
}

// Heartbeats are a minute apart, so a missed wake-up fails this.
TEST_P(TrunkLink, ASleepingEndIsWokenByAPacket) {
  ASSERT_TRUE(connect());
  for (int round = 0; round < 20; ++round) {
    ASSERT_TRUE(far->falls_asleep());
    ASSERT_TRUE(echoes(1));
  }
}

TEST_P(TrunkLink, AStoppedPeerPushesBackAndLosesNothing) {
  ASSERT_TRUE(connect());
  far->stop();
  std::uint32_t sent = 0;
  while (sent < 100'000 && trunk->send_packet(nth_packet(sent))) ++sent;
  trunk->flush(os::now());
  ASSERT_FALSE(trunk->can_send());
  far->resume();
  EXPECT_TRUE(echoes(sent + 100, sent));
  EXPECT_GT(heard.rooms, 0);
}

TEST_P(TrunkLink, SilenceTakesTheLinkDownAndItComesBack) {
  wiring->near.timeout = 500ms;
  ASSERT_TRUE(connect());
  far->stop();
  ASSERT_TRUE(until([&] { return !trunk->is_up(); }));
  EXPECT_EQ(heard.causes.back(), "the peer was silent for 500 ms");
  far->resume();
  EXPECT_TRUE(connect());
}

TEST_P(TrunkLink, EitherEndCanBeKilledInMidStreamAndRejoin) {
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(connect());
    ASSERT_TRUE(until([&] {
      while (trunk->send_packet(nth_packet(0))) continue;
      return heard.packets.size() > 500;
    }));
    const int ups = heard.ups;
    far.emplace(wiring->far);
    ASSERT_TRUE(until([&] { return heard.ups > ups; }));
    heard.packets.clear();
    ASSERT_TRUE(connect());
    ASSERT_TRUE(echoes(500));

    // The ends differ on some media, such as in which of them listens.
    far.reset();
    trunk.reset();
    std::swap(wiring->near, wiring->far);
    far.emplace(wiring->far);
  }
}

TEST_P(TrunkLink, ThisEndCanCloseAndRejoin) {
  ASSERT_TRUE(connect());
  open();
  ASSERT_TRUE(connect());
  EXPECT_TRUE(echoes(100));
}

TEST_P(TrunkLink, APeerThatExitsIsMissedWithNoTimeout) {
  ASSERT_TRUE(connect());
  ASSERT_TRUE(trunk->send_message(kQuit));
  ASSERT_TRUE(until([&] { return !trunk->is_up(); }));
  EXPECT_TRUE(far->wait());
}

TEST_P(TrunkLink, APeerOfAnotherFabricIsRefused) {
  wiring->far.fabric = "other";
  open();
  far.emplace(wiring->far);
  ASSERT_TRUE(cause_becomes("fabric 'other'"));
  EXPECT_GT(discarded(Discard::kWrongFabric), 0);
  EXPECT_EQ(heard.ups, 0);
  EXPECT_THAT(heard.causes, IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(
    Media, TrunkLink,
    testing::Values(Case{"SharedMemory", Kind::kSharedMemory, 1500, "shared memory"},
                    Case{"UdpUring", Kind::kUdpUring, 1500, "udp (io_uring)"},
                    Case{"UdpUringJumbo", Kind::kUdpUring, 9000, "udp (io_uring)"},
                    Case{"UdpPlain", Kind::kUdpPlain, 1500, "udp (socket calls)"},
                    Case{"UdpPlainJumbo", Kind::kUdpPlain, 9000, "udp (socket calls)"},
                    Case{"Memif", Kind::kMemif, 1500, "dpdk (net_memif0)"},
                    Case{"MemifJumbo", Kind::kMemif, 8000, "dpdk (net_memif0)"},
                    Case{"AfPacket", Kind::kAfPacket, 1500, "dpdk (net_af_packet0)"},
                    Case{"AfPacketJumbo", Kind::kAfPacket, 8000, "dpdk (net_af_packet0)"}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace ibemu::trunk
