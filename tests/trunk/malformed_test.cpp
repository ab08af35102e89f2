// Datagrams that no correct peer would send. The cable has no key, so that they can be made by
// hand.
#include <gmock/gmock.h>

#include "tests/trunk/simulated_cable.h"

namespace ibemu::trunk {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Packet chunk(unsigned kind, unsigned flags, std::size_t size) {
  Packet bytes(Chunk::kHeaderSize + size);
  store_be<1>(bytes, 0, kind);
  store_be<1>(bytes, 1, flags);
  store_be<2>(bytes, 2, size);
  return bytes;
}

struct TrunkMalformed : testing::Test, SimulatedCable {
  void SetUp() override {
    a.key = b.key = nullptr;
    ASSERT_TRUE(connect());
    run_for(1ms);
    header = Datagram::parse(a.sent.back())->header;
    header.type = Header::Type::kTraffic;
    a.is_stopped = true;
  }

  Packet datagram_with(const Packet& body) const {
    Packet datagram(Header::kSize + body.size());
    std::ranges::copy(body, datagram.begin() + Header::kSize);
    header.write(datagram);
    return datagram;
  }

  /// Returns whether it was counted as malformed.
  bool is_refused(const Packet& datagram) {
    const std::uint64_t before = b.discarded(Discard::kMalformed);
    b.inbox.emplace(now, datagram);
    b.trunk->poll(now);
    return b.discarded(Discard::kMalformed) == before + 1;
  }

  bool traffic_is_refused(const Packet& body) {
    const bool refused = is_refused(datagram_with(body));
    header.sequence = header.sequence + 1;
    return refused;
  }

  Header header;  ///< As a's next traffic would have it.
};

TEST_F(TrunkMalformed, ADatagramThatIsCutShortAnywhereIsDropped) {
  const Packet whole = datagram_with(chunk(0, 3, 100));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(is_refused({whole.data(), whole.data() + size})) << size;
  }
  EXPECT_TRUE(b.trunk->is_up());
}

TEST_F(TrunkMalformed, AWrongMagicTypeOrLengthIsDropped) {
  for (const auto& [offset, value] : {std::pair{0, 'X'}, {5, 8}, {7, Header::kSize - 1}}) {
    Packet datagram = datagram_with({});
    datagram[offset] = value;
    EXPECT_TRUE(is_refused(datagram)) << offset;
  }
  EXPECT_FALSE(is_refused(datagram_with({})));
}

TEST_F(TrunkMalformed, PaddingAfterTheDatagramIsNoFault) {
  Packet datagram = datagram_with({});
  datagram.resize(Header::kSize + 24, 0xFF);
  EXPECT_FALSE(is_refused(datagram));
}

TEST_F(TrunkMalformed, ImpossibleCountsAreDroppedAndDoNotDerailTheLink) {
  for (SerialNumber* count :
       {&header.sequence, &header.received.sequence, &header.received.stream}) {
    const SerialNumber honest = std::exchange(*count, *count + 1000);
    EXPECT_TRUE(is_refused(datagram_with({})));
    *count = honest;
  }
  a.is_stopped = false;
  ASSERT_TRUE(a.trunk->send_message("there"));
  ASSERT_TRUE(b.trunk->send_message("back"));
  run_for(1ms);
  EXPECT_THAT(b.heard.messages, ElementsAre("there"));
  EXPECT_THAT(a.heard.messages, ElementsAre("back"));
}

TEST_F(TrunkMalformed, BadChunksAreDropped) {
  Packet overlong = chunk(0, 3, 100);
  overlong.pop_back();
  EXPECT_TRUE(traffic_is_refused(overlong));
  EXPECT_TRUE(traffic_is_refused({0, 3}));
  EXPECT_TRUE(traffic_is_refused(chunk(3, 3, 100)));
  EXPECT_TRUE(traffic_is_refused(chunk(0, 4, 100)));
  EXPECT_TRUE(traffic_is_refused(chunk(0, 3, wire::kMinPacketSize + 1)));
  EXPECT_TRUE(traffic_is_refused(chunk(1, 3, wire::FlowControl::kSize + 1)));
  EXPECT_THAT(b.heard.packets, IsEmpty());
  EXPECT_THAT(b.heard.credits, IsEmpty());
  EXPECT_TRUE(b.trunk->is_up());
}

TEST_F(TrunkMalformed, AFrameCannotGrowPastTheLargestPacket) {
  EXPECT_TRUE(traffic_is_refused(chunk(0, 3, kMaxFrameSize + 1)));
  EXPECT_FALSE(traffic_is_refused(chunk(0, 1, kMaxFrameSize)));
  EXPECT_TRUE(traffic_is_refused(chunk(0, 2, 1)));
}

TEST_F(TrunkMalformed, AMessageOfAnImpossibleLengthRestartsTheLink) {
  Packet body = chunk(2, 3, 8);
  store_be<4>(body, Chunk::kHeaderSize, SerialNumber{}.value);
  store_be<4>(body, Chunk::kHeaderSize + SerialNumber::kSize, kMaxMessageSize + 1);
  EXPECT_TRUE(traffic_is_refused(body));
  EXPECT_THAT(b.heard.causes, ElementsAre("the peer sent a malformed message"));
  a.is_stopped = false;
  EXPECT_TRUE(connect());
}

TEST_F(TrunkMalformed, AGreetingOutOfBoundsLeavesTheLinkAlone) {
  header.type = Header::Type::kHello;
  header.from.run += 100;
  const auto greeting = [&](Capacity capacity, Duration timeout, std::size_t cut = 0) {
    Packet body(Capacity::kMinDatagramSize);
    body.resize(
        Greeting{{a.identity.fabric, a.identity.cable, a.identity.side, timeout}, capacity}.write(
            body) -
        cut);
    return datagram_with(body);
  };
  EXPECT_TRUE(is_refused(greeting({Header::kSize, 32}, 1s)));
  EXPECT_TRUE(is_refused(greeting({1500, 0}, 1s)));
  EXPECT_TRUE(is_refused(greeting({1500, 32}, 0s)));
  EXPECT_TRUE(is_refused(greeting({1500, 32}, 1s, 1)));
  a.identity.side = Side{2};
  EXPECT_TRUE(is_refused(greeting({1500, 32}, 1s)));
  a.identity.side = Side::kFirst;
  EXPECT_EQ(b.count_sent(Header::Type::kChallenge), 0);
  EXPECT_FALSE(is_refused(greeting({1500, 32}, 1s)));
  EXPECT_EQ(b.count_sent(Header::Type::kChallenge), 1);
  EXPECT_TRUE(b.trunk->is_up());
}

}  // namespace
}  // namespace ibemu::trunk
