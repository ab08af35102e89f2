// How a link comes up, stays up and goes down.
#include <gmock/gmock.h>

#include "tests/trunk/simulated_cable.h"

namespace ibemu::trunk {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct TrunkHandshake : testing::Test, SimulatedCable {};

TEST_F(TrunkHandshake, EndsAgreeOnTheSmallerDatagramAndEachKeepsToTheOthersWindow) {
  a.capacity = {.datagram_size = 9000, .window = 100};
  b.capacity = {.datagram_size = 1040, .window = 10};
  ASSERT_TRUE(connect());
  for (End* end : {&a, &b}) {
    for (std::uint32_t n = 0; end->trunk->send_packet(nth_packet(n));) ++n;
    end->trunk->flush(now);
    EXPECT_EQ(std::ranges::max(end->sent, {}, &Packet::size).size(), 1040);
  }
  EXPECT_EQ(a.count_sent(Header::Type::kTraffic), 10);
  EXPECT_EQ(b.count_sent(Header::Type::kTraffic), 100);
  EXPECT_EQ(a.heard.ups, 1);
  EXPECT_EQ(b.heard.ups, 1);
}

TEST_F(TrunkHandshake, ALoneEndTakesNothingAndWaitsForItsPeer) {
  start(a);
  run_for(1min);
  EXPECT_FALSE(a.trunk->send_packet(nth_packet(0)));
  EXPECT_FALSE(a.trunk->send_flow_control({}));
  EXPECT_FALSE(a.trunk->send_message("early"));
  EXPECT_EQ(a.trunk->status().cause, "nothing has been heard from the peer");
  EXPECT_TRUE(connect());
}

TEST_F(TrunkHandshake, AnotherFabricIsRefusedAndItsNameIsMadePrintable) {
  b.identity.fabric = "other\x1b";
  EXPECT_FALSE(connect());
  EXPECT_EQ(a.trunk->status().cause, "the peer belongs to fabric 'other?', not 'fabric'");
  EXPECT_GT(a.discarded(Discard::kWrongFabric), 0);
  EXPECT_EQ(a.heard.ups + b.heard.ups, 0);
}

TEST_F(TrunkHandshake, AnotherCableIsRefused) {
  b.identity.cable = "sw1:2-sw3:1";
  EXPECT_FALSE(connect());
  EXPECT_THAT(a.trunk->status().cause, HasSubstr("cable 'sw1:2-sw3:1'"));
  EXPECT_GT(a.discarded(Discard::kWrongCable), 0);
}

TEST_F(TrunkHandshake, ATwinOfTheSameEndIsRefused) {
  b.identity = a.identity;
  EXPECT_FALSE(connect());
  EXPECT_THAT(a.trunk->status().cause, HasSubstr("one site has been started twice"));
  EXPECT_EQ(a.heard.ups + b.heard.ups, 0);
}

TEST_F(TrunkHandshake, AnotherVersionIsRefused) {
  b.deliveries = [](Packet& datagram) {
    datagram[4] = 77;
    return std::vector{0ns};
  };
  EXPECT_FALSE(connect());
  EXPECT_THAT(a.trunk->status().cause, HasSubstr("speaks version 77"));
  EXPECT_GT(a.discarded(Discard::kWrongVersion), 0);
  EXPECT_EQ(a.heard.ups + b.heard.ups, 0);
}

TEST_F(TrunkHandshake, AnEndThatHearsItselfStaysDown) {
  a.lose_if([this](const Packet& datagram) {
    a.inbox.emplace(now + kLatency, datagram);
    return true;
  });
  start(a);
  run_for(1s);
  EXPECT_EQ(a.trunk->status().cause, "the trunk leads back to itself");
}

TEST_F(TrunkHandshake, APathThatLosesFullDatagramsNeverComesUp) {
  for (End* end : {&a, &b}) {
    end->lose_if([](const Packet& datagram) { return datagram.size() > 1400; });
  }
  EXPECT_FALSE(connect());
  EXPECT_THAT((std::array{a.trunk->status().cause, b.trunk->status().cause}),
              testing::Contains(HasSubstr("does not hear datagrams of 1452 bytes")));
  EXPECT_EQ(a.heard.ups + b.heard.ups, 0);
}

TEST_F(TrunkHandshake, AnIdentityOutOfBoundsIsRefused) {
  a.identity.fabric.assign(Identity::kMaxNameSize + 1, 'x');
  EXPECT_THROW(start(a), std::invalid_argument);
  b.identity.timeout = 0s;
  EXPECT_THROW(start(b), std::invalid_argument);
}

TEST_F(TrunkHandshake, TheLongestNamesFitInTheSmallestDatagram) {
  a.identity.fabric = a.identity.cable = std::string(Identity::kMaxNameSize, 'x');
  b.identity.fabric = b.identity.cable = a.identity.fabric;
  a.capacity = b.capacity = {Capacity::kMinDatagramSize, Capacity::kMinWindow};
  EXPECT_TRUE(connect());
}

TEST_F(TrunkHandshake, AnIdleEndBeatsSlowlyAtThePaceThatItsPeerNeeds) {
  b.identity.timeout = 10s;
  ASSERT_TRUE(connect());
  a.sent.clear();
  b.sent.clear();
  run_for(100s);
  EXPECT_NEAR(a.sent.size(), 50, 1);
  EXPECT_NEAR(b.sent.size(), 500, 1);
  EXPECT_THAT(a.heard.causes, IsEmpty());
  EXPECT_THAT(b.heard.causes, IsEmpty());
}

TEST_F(TrunkHandshake, SilenceTakesTheLinkDownAtTheTimeout) {
  ASSERT_TRUE(connect());
  kill(b);
  run_for(999ms);
  EXPECT_TRUE(a.trunk->is_up());
  run_for(2ms);
  EXPECT_THAT(a.heard.causes, ElementsAre("the peer was silent for 1000 ms"));
  EXPECT_EQ(a.trunk->status().downs, 1);
}

TEST_F(TrunkHandshake, ACutInOneDirectionTakesBothEndsDownUntilItHeals) {
  ASSERT_TRUE(connect());
  b.lose_if([](const Packet&) { return true; });
  run_for(1min);
  EXPECT_THAT(a.heard.causes, ElementsAre(HasSubstr("silent")));
  EXPECT_THAT(b.heard.causes, ElementsAre("the peer took the link down"));
  b.deliveries = {};
  EXPECT_TRUE(connect());
}

TEST_F(TrunkHandshake, AGoodbyeSparesTheTimeoutAndFollowsWhatWasSent) {
  ASSERT_TRUE(connect());
  ASSERT_TRUE(b.trunk->send_message("last words"));
  b.trunk.reset();
  run_for(1ms);
  EXPECT_THAT(a.heard.messages, ElementsAre("last words"));
  EXPECT_THAT(a.heard.causes, ElementsAre("the peer shut down"));
}

TEST_F(TrunkHandshake, ARestartedPeerRejoinsAndGetsNothingThatWasMeantForTheOldOne) {
  ASSERT_TRUE(connect());
  ASSERT_TRUE(a.trunk->send_message("old"));
  start(b);
  ASSERT_TRUE(connect());
  EXPECT_THAT(a.heard.causes, ElementsAre("the peer restarted"));
  ASSERT_TRUE(a.trunk->send_message("new"));
  run_for(1s);
  EXPECT_THAT(b.heard.messages, ElementsAre("new"));
  EXPECT_EQ(b.discarded(Discard::kStale), 1);
}

TEST_F(TrunkHandshake, AMessageThatOvertakesALostWelcomeStillArrives) {
  int lost = 0;
  for (End* end : {&a, &b}) {
    end->lose_if([&](const Packet& datagram) {
      if (lost == 2 || Datagram::parse(datagram)->header.type != Header::Type::kWelcome)
        return false;
      ++lost;
      return true;
    });
  }
  start(a);
  run_for(1ms);
  start(b);
  ASSERT_TRUE(run_until([&] { return b.trunk->send_message("first"); }));
  ASSERT_FALSE(a.trunk->is_up());
  run_for(1s);
  EXPECT_EQ(lost, 2);
  EXPECT_THAT(a.heard.messages, ElementsAre("first"));
  EXPECT_THAT(b.heard.causes, IsEmpty());
}

}  // namespace
}  // namespace ibemu::trunk
