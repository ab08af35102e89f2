// The primitives against their RFCs' examples, and the pieces that are built on them.
#include "trunk/protocol/crypto.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "tests/trunk/recorder.h"
#include "trunk/protocol/datagram_cipher.h"
#include "trunk/protocol/replay_window.h"

namespace ibemu::trunk {
namespace {

std::string hex(Bytes bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

Packet counting(std::uint8_t first, std::size_t size) {
  Packet bytes(size);
  for (std::uint8_t& byte : bytes) byte = first++;
  return bytes;
}

TEST(TrunkCrypto, KeysAreDerivedAsInRfc5869) {
  const Key key = derive_key(Packet(22, 0x0B), counting(0, 13), counting(0xF0, 10));
  EXPECT_EQ(hex(key.bytes), "3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a5a4c5db02d56ecc4c5bf");
}

TEST(TrunkCrypto, TextIsEncryptedAsInRfc7253) {
  const Packet key = counting(0, Aead::kKeySize);
  const Aead::Nonce nonce{0xBB, 0xAA, 0x99, 0x88, 0x77, 0x66, 0x55, 0x44, 0x33, 0x22, 0x11, 0x01};
  Packet text = counting(0, 8);
  Packet tag(Aead::kTagSize);
  Aead{Bytes{key}.first<Aead::kKeySize>()}.encrypt(nonce, counting(0, 8), text, tag);
  EXPECT_EQ(hex(text) + hex(tag), "6820b3657b6f615a5725bda0d3b4eb3a257c9af1f8f03009");
}

TEST(TrunkCrypto, DatagramsAreReadInAnyOrderAcrossAChangeOfKey) {
  constexpr std::uint64_t kChange = DatagramCipher::kDatagramsPerKey;
  DatagramCipher sender{Key{{1}}};
  DatagramCipher receiver{Key{{1}}};
  for (const std::uint64_t number : {kChange - 2, kChange, kChange - 1, kChange + 1, 9 * kChange}) {
    Packet datagram(Header::kSize + 5 + Aead::kTagSize, 7);
    Header{.number = number}.write(datagram);
    sender.encrypt(number, datagram);
    Packet room(datagram.size());
    EXPECT_EQ(hex(receiver.decrypt(*Datagram::parse(datagram), room).value_or(Bytes{})),
              "0707070707");
  }
}

TEST(TrunkReplayWindow, EachNumberPassesOnceInAnyOrder) {
  ReplayWindow window;
  const auto numbers = std::to_array<std::uint64_t>({0, 5, 3, 1, ReplayWindow::kSize - 1, 2});
  for (const std::uint64_t number : numbers) EXPECT_TRUE(window.admit(number)) << number;
  for (const std::uint64_t number : numbers) EXPECT_FALSE(window.admit(number)) << number;
}

TEST(TrunkReplayWindow, ItForgetsWhatItHasMovedPastAndRefusesThat) {
  for (const std::uint64_t highest : {ReplayWindow::kSize + 10, std::uint64_t{1} << 60}) {
    ReplayWindow window;
    for (std::uint64_t number = 0; number < 10; ++number) ASSERT_TRUE(window.admit(number));
    ASSERT_TRUE(window.admit(highest));
    for (std::uint64_t back = 1; back < ReplayWindow::kSize; ++back) {
      ASSERT_TRUE(window.admit(highest - back)) << back;
    }
    EXPECT_FALSE(window.admit(highest - ReplayWindow::kSize));
    EXPECT_FALSE(window.admit(9));
  }
}

}  // namespace
}  // namespace ibemu::trunk
