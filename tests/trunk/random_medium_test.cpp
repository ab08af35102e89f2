// Random traffic both ways, over a random medium. One seed in eight encrypts it. IBEMU_SEED=N
// replays one run.
#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/rounds.h"
#include "tests/sim/random.h"
#include "tests/trunk/simulated_cable.h"

namespace ibemu::trunk {
namespace {

enum class Impairment : std::uint8_t { kLossy, kCorrupting };

class RandomRun : SimulatedCable {
 public:
  RandomRun(std::uint64_t seed, Impairment impairment) : random_(seed) {
    for (End* end : {&a, &b}) {
      if (seed % 8 != 1) end->key = nullptr;
      end->identity.timeout = impairment == Impairment::kLossy ? 1h : 1s;
      end->capacity = {random_.between(Capacity::kMinDatagramSize, 5000),
                       static_cast<std::uint32_t>(random_.between(Capacity::kMinWindow, 64))};
      const double rate = static_cast<double>(random_.between(0, 15)) / 100;
      end->deliveries = [=, this](Packet& datagram) {
        if (impairment == Impairment::kCorrupting && random_.chance(rate)) corrupt(datagram);
        return scatter(rate);
      };
    }
  }

  void send_traffic() {
    ASSERT_TRUE(connect());
    for (int step = 0; step < 400; ++step) {
      const bool from_a = random_.chance(0.5);
      act(from_a ? a : b, from_a ? from_a_ : from_b_);
    }
    for (End* end : {&a, &b}) {
      end->deliveries = {};
      end->medium_is_full = false;
    }
    run_for(5s);
  }

  void expect_messages_once_and_packets_in_order() const {
    for (const auto& [end, sent] : {std::pair{&b, &from_a_}, {&a, &from_b_}}) {
      EXPECT_TRUE(end->heard.causes.empty());
      EXPECT_TRUE(end->heard.messages == sent->messages);
      EXPECT_EQ(end->discarded(Discard::kMalformed) + end->discarded(Discard::kBadVcrc), 0);
      std::int64_t previous = -1;
      for (const Packet& packet : end->heard.packets) {
        const auto number = load_be<std::uint32_t>(packet, 0);
        ASSERT_GT(number, std::exchange(previous, number));
        ASSERT_TRUE(packet == nth_packet(number));
      }
    }
  }

  void expect_packets_to_pass_again() {
    ASSERT_TRUE(connect());
    for (const auto& [from, to] : {std::pair{&a, &b}, {&b, &a}}) {
      to->heard.packets.clear();
      for (std::uint32_t n = 0; n < 100; ++n) ASSERT_TRUE(send(*from, nth_packet(n)));
      run_for(1s);
      EXPECT_EQ(to->heard.packets.size(), 100);
    }
  }

  std::uint64_t discarded(Discard reason) const {
    return a.discarded(reason) + b.discarded(reason);
  }

 private:
  struct Sent {
    std::uint32_t packets = 0;
    std::vector<std::string> messages;
  };

  void act(End& end, Sent& sent) {
    end.medium_is_full = random_.chance(0.05);
    if (random_.chance(0.3)) {
      run_for(Duration{random_.between(0, 500'000)});
    } else if (random_.chance(0.3)) {
      std::string message = numbered_message(sent.messages.size(), random_.between(0, 3000));
      if (end.trunk->send_message(message)) sent.messages.push_back(std::move(message));
    } else if (end.trunk->send_packet(nth_packet(sent.packets))) {
      ++sent.packets;
    }
  }

  std::vector<Duration> scatter(double rate) {
    std::vector<Duration> delays(random_.chance(rate) ? 0 : random_.chance(rate) ? 2 : 1);
    for (Duration& delay : delays) {
      if (random_.chance(rate)) delay = Duration{random_.between(0, 3'000'000)};
    }
    return delays;
  }

  /// Mostly the headers, where it does most harm.
  void corrupt(Packet& datagram) {
    const std::size_t reach = random_.chance(0.8) ? Header::kSize + 12 : datagram.size();
    datagram[random_.next() % std::min(reach, datagram.size())] ^= 1 << random_.between(0, 7);
  }

  sim::Random random_;
  Sent from_a_;
  Sent from_b_;
};

/// Returns how many of `expected` there were in all.
std::uint64_t run_seeds(Impairment impairment, Discard expected) {
  const char* chosen = std::getenv("IBEMU_SEED");
  const std::uint64_t first = chosen != nullptr ? std::stoull(chosen) : 1;
  const std::uint64_t last = chosen != nullptr ? first : test::rounds(300);
  std::uint64_t sum = 0;
  for (std::uint64_t seed = first; seed <= last && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("Replay with IBEMU_SEED=" + std::to_string(seed));
    RandomRun run{seed, impairment};
    EXPECT_NO_THROW(run.send_traffic());
    if (impairment == Impairment::kLossy) run.expect_messages_once_and_packets_in_order();
    EXPECT_NO_THROW(run.expect_packets_to_pass_again());
    sum += run.discarded(expected);
  }
  return sum;
}

TEST(TrunkOnRandomMedium, LossDuplicationAndReorderingCostNoMessageAndReorderNoPacket) {
  EXPECT_GT(run_seeds(Impairment::kLossy, Discard::kLost), 0);
}

TEST(TrunkOnRandomMedium, ALinkRecoversFromCorruptDatagrams) {
  EXPECT_GT(run_seeds(Impairment::kCorrupting, Discard::kMalformed), 0);
}

}  // namespace
}  // namespace ibemu::trunk
