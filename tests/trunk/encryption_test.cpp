// What an encrypted trunk does with datagrams that its peer has not just sent to it.
#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "tests/trunk/simulated_cable.h"

namespace ibemu::trunk {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::string_view kSecret = "nobody else may read this message";

std::uint64_t all_discarded(const SimulatedCable::End& end) {
  const Discards discards = end.trunk->status().discards;
  return std::reduce(discards.counts.begin(), discards.counts.end());
}

struct TrunkEncryption : testing::Test, SimulatedCable {
  /// Returns what `a` sent, from its hellos on.
  std::vector<Packet> record_a_session() {
    EXPECT_TRUE(connect());
    EXPECT_TRUE(a.trunk->send_message(kSecret));
    EXPECT_TRUE(a.trunk->send_packet(nth_packet(1)));
    run_for(1s);
    EXPECT_THAT(std::exchange(b.heard.messages, {}), ElementsAre(kSecret));
    b.heard.packets.clear();
    return std::exchange(a.sent, {});
  }

  /// Returns the traffic that carries a message from `a`, which `b` does not get.
  Packet intercept_a_message() {
    a.lose_if([](const Packet&) { return true; });
    EXPECT_TRUE(a.trunk->send_message(kSecret));
    a.trunk->flush(now);
    a.deliveries = {};
    return a.sent.back();
  }

  void deliver(End& to, const std::vector<Packet>& datagrams) {
    for (const Packet& datagram : datagrams) {
      to.inbox.emplace(now, datagram);
      to.trunk->poll(now);
    }
  }

  /// Expects `b` to count each as discarded, and to take nothing from them.
  void expect_refused(const std::vector<Packet>& datagrams) {
    const std::uint64_t before = all_discarded(b);
    deliver(b, datagrams);
    EXPECT_EQ(all_discarded(b) - before, datagrams.size());
    EXPECT_THAT(b.heard.messages, IsEmpty());
    EXPECT_THAT(b.heard.packets, IsEmpty());
  }

  void expect_the_link_to_last() {
    const std::size_t downs = a.heard.causes.size() + b.heard.causes.size();
    ASSERT_TRUE(a.trunk->is_up() && b.trunk->is_up());
    ASSERT_TRUE(b.trunk->send_message("still there"));
    run_for(5s);
    EXPECT_THAT(a.heard.messages, ElementsAre("still there"));
    EXPECT_EQ(a.heard.causes.size() + b.heard.causes.size(), downs);
  }

  Key other_key{{9}};
};

TEST_F(TrunkEncryption, NoPacketMessageNameOrKeyIsOnTheWire) {
  const auto shows = [](const std::vector<Packet>& recording, Bytes part) {
    return std::ranges::any_of(recording, [&](const Packet& datagram) {
      return !std::ranges::search(datagram, part).empty();
    });
  };
  const Packet packet = nth_packet(1);
  const std::string cable = a.identity.cable;
  const std::vector<Packet> encrypted = record_a_session();
  EXPECT_FALSE(shows(encrypted, kKey.bytes));
  a.key = b.key = nullptr;
  start(a);
  start(b);
  const std::vector<Packet> plain = record_a_session();
  for (const Bytes part : {bytes_of(kSecret), bytes_of(cable), Bytes{packet}.first(16)}) {
    EXPECT_TRUE(shows(plain, part));
    EXPECT_FALSE(shows(encrypted, part));
  }
}

TEST_F(TrunkEncryption, EachDatagramDirectionAndLinkEncryptsTheSameBytesDifferently) {
  std::set<Packet> blocks;
  for (int link = 0; link < 3; ++link) {
    start(link == 0 ? a : b);
    ASSERT_TRUE(connect());
    for (End* end : {&a, &a, &b, &b}) {
      ASSERT_TRUE(end->trunk->send_packet(Packet(100)));
      end->trunk->flush(now);
      const Bytes block = Datagram::parse(end->sent.back())->body().subspan(32, 16);
      blocks.emplace(block.begin(), block.end());
    }
  }
  EXPECT_EQ(blocks.size(), 12);
}

TEST_F(TrunkEncryption, AnotherKeyIsRefusedUntilItIsReplaced) {
  b.key = &other_key;
  EXPECT_FALSE(connect());
  for (End* end : {&a, &b}) {
    EXPECT_EQ(end->trunk->status().cause, "the peer has another key");
    EXPECT_EQ(end->trunk->refusal(), Discard::kWrongKey);
    EXPECT_GT(end->discarded(Discard::kWrongKey), 0);
    EXPECT_EQ(end->heard.ups, 0);
  }
  other_key = kKey;
  EXPECT_TRUE(connect());
  EXPECT_EQ(a.trunk->refusal(), std::nullopt);
}

TEST_F(TrunkEncryption, APeerThatDoesNotEncryptIsRefused) {
  a.key = nullptr;
  EXPECT_FALSE(connect());
  EXPECT_EQ(b.trunk->refusal(), Discard::kWrongKey);
  a.deliveries = [](Packet& datagram) {
    datagram[4] = 2;
    return std::vector{0ns};
  };
  EXPECT_FALSE(connect());
  EXPECT_EQ(b.trunk->refusal(), Discard::kUnencrypted);
  EXPECT_THAT(b.trunk->status().cause, testing::HasSubstr("older ibemu, which does not encrypt"));
  EXPECT_EQ(b.heard.ups, 0);
}

TEST_F(TrunkEncryption, AChangeToAnyBitIsRefusedAndSpoilsNothing) {
  const Packet hello = record_a_session().front();
  const Packet traffic = intercept_a_message();
  for (const Packet& genuine : {hello, traffic}) {
    std::vector<Packet> changed(8 * genuine.size(), genuine);
    for (std::size_t bit = 0; bit < changed.size(); ++bit) changed[bit][bit / 8] ^= 1 << bit % 8;
    expect_refused(changed);
  }
  EXPECT_GT(b.discarded(Discard::kForged), 8 * kSecret.size());
  deliver(b, {traffic});
  EXPECT_THAT(b.heard.messages, ElementsAre(kSecret));
  expect_the_link_to_last();
}

TEST_F(TrunkEncryption, ADatagramOfAnyOtherLengthIsRefused) {
  record_a_session();
  const Packet traffic = intercept_a_message();
  for (std::size_t size = Header::kSize; size < 2 * b.capacity.datagram_size; ++size) {
    Packet resized = traffic;
    resized.resize(size);
    store_be<2>(resized, 6, size);
    if (size != traffic.size()) expect_refused({resized});
  }
  expect_the_link_to_last();
}

TEST_F(TrunkEncryption, ARecordingOfThisLinkIsRefused) {
  const std::vector<Packet> recording = record_a_session();
  expect_refused(recording);
  EXPECT_EQ(b.discarded(Discard::kReplayed), recording.size());
  expect_the_link_to_last();
}

TEST_F(TrunkEncryption, ARecordingDoesNotKeepADeadPeersLinkUp) {
  const std::vector<Packet> recording = record_a_session();
  kill(a);
  for (int round = 0; round < 11; ++round) {
    deliver(b, recording);
    run_for(100ms);
  }
  EXPECT_THAT(b.heard.causes, ElementsAre("the peer was silent for 1000 ms"));
}

TEST_F(TrunkEncryption, ARecordingOfAnEarlierLinkBringsNoEndUp) {
  const std::vector<Packet> recording = record_a_session();
  kill(a);
  run_for(2s);
  deliver(b, recording);
  start(b);
  deliver(b, recording);
  run_for(1s);
  EXPECT_EQ(b.heard.ups, 1);
  EXPECT_THAT(b.heard.messages, IsEmpty());
  EXPECT_TRUE(connect());
}

TEST_F(TrunkEncryption, RecordingsOfEarlierLinksAndRestartsTakeNoEndDown) {
  for (End* end : {&a, &b, &a, &b}) {
    start(*end);
    ASSERT_TRUE(connect());
  }
  a.trunk.reset();  // So that the recording has a goodbye.
  run_for(1ms);
  const std::vector<Packet> from_a = record_a_session();
  const std::vector<Packet> from_b = b.sent;
  for (int round = 0; round < 5; ++round) {
    expect_refused(from_a);
    deliver(a, from_b);
    run_for(100ms);
  }
  EXPECT_GT(b.discarded(Discard::kUnconfirmed), 0);
  expect_the_link_to_last();
}

TEST_F(TrunkEncryption, AFloodOfRecordedHellosGetsFewAnswers) {
  const Packet hello = record_a_session().front();
  start(a);
  record_a_session();
  b.sent.clear();
  for (int count = 0; count < 1000; ++count) {
    deliver(b, {hello});
    run_for(100us);
  }
  EXPECT_LE(b.sent.size(), 4);
  expect_the_link_to_last();
}

TEST_F(TrunkEncryption, WhatAnEndHasSentIsRefusedWhenItComesBack) {
  record_a_session();
  ASSERT_TRUE(b.trunk->send_message("reflected"));
  run_for(1ms);
  a.heard.messages.clear();
  std::vector<Packet> reflected = b.sent;
  expect_refused(reflected);
  for (Packet& datagram : reflected) {
    Header header = Datagram::parse(datagram)->header;
    std::swap(header.from, header.to);
    header.write(datagram);
  }
  expect_refused(reflected);
  EXPECT_GT(b.discarded(Discard::kForged), 0);
  expect_the_link_to_last();
}

/// The simulated ends draw the same incarnations on each cable, so only the keys tell them apart.
TEST_F(TrunkEncryption, AnotherTrunkOfTheSameFabricIsRefused) {
  SimulatedCable other;
  other.a.identity.cable = other.b.identity.cable = "sw1:2-sw2:2";
  ASSERT_TRUE(other.connect());
  ASSERT_TRUE(other.a.trunk->send_message("for another cable"));
  other.run_for(1ms);
  ASSERT_TRUE(connect());
  run_for(1ms);
  expect_refused(other.a.sent);
  EXPECT_GT(b.discarded(Discard::kWrongCable), 0);
  EXPECT_EQ(b.discarded(Discard::kForged), 1);
  expect_the_link_to_last();
}

TEST_F(TrunkEncryption, ARestartedPeerRejoinsLongBeforeTheTimeoutThoughGreetingsAreLost) {
  a.identity.timeout = b.identity.timeout = 1h;
  for (int lost = 0; lost < 4; ++lost) {
    ASSERT_TRUE(connect());
    run_for(1s);
    const auto count = std::make_shared<int>(0);
    start(a);
    for (End* end : {&a, &b}) end->lose_if([=](const Packet&) { return (*count)++ == lost; });
    EXPECT_TRUE(connect()) << lost;
    EXPECT_GT(*count, lost);
  }
  EXPECT_THAT(b.heard.causes, testing::Each("the peer restarted"));
}

}  // namespace
}  // namespace ibemu::trunk
