#include <gtest/gtest.h>

#include <random>

#include "tests/bypass/stream.h"
#include "tests/rounds.h"

namespace ibemu::test {
namespace {

constexpr std::uint64_t kBypasses = rounds(4000);
constexpr unsigned kRevocationsPerKill = 10;

/// What a killed sender had completed must all arrive, whichever way it went.
void kill_and_check(Stream& stream, Stream::Side side) {
  stream.kill(side);
  const Stream::Board& board = stream.board();
  if (side == Stream::kSender) await([&] { return board.received >= board.sent; });
  EXPECT_EQ(board.wrong, 0U);
}

TEST(BypassStress, OfferingRevokingAndKillingLoseAndReorderNothing) {
  Control control;
  const std::uint64_t goal =
      control.bypass_status()["lanes_opened"].get<std::uint64_t>() + kBypasses;
  const auto drops = [&] {
    return control.port("node1:1")["drops"].dump() + control.port("node3:1")["drops"].dump();
  };
  const std::string drops_before = drops();
  // RC's timer is off, so a lost packet would stop it, and one out of order is counted.
  std::array steady{Stream{IBV_QPT_UC, "node1", "node3"}, Stream{IBV_QPT_RC, "node3", "node1"}};
  std::optional<Stream> doomed;
  std::minstd_rand random{std::random_device{}()};

  unsigned revocations = 0;
  unsigned kills = 0;
  for (std::uint64_t opened = 0; opened < goal; ++revocations) {
    if (!doomed) doomed.emplace(random() % 2 != 0 ? IBV_QPT_UC : IBV_QPT_RC, "node2", "node4");
    const std::uint64_t wanted = opened + 1 + random() % 4;
    await([&] {
      const ipc::Json status = control.bypass_status();
      opened = status["lanes_opened"];
      return opened >= wanted || status["lanes"] >= 3;
    });
    if (random() % kRevocationsPerKill == 0) {
      kill_and_check(*doomed, static_cast<Stream::Side>(random() % 2));
      doomed.reset();
      ++kills;
    }
    control.add_fault("link-down", "node2:1", {{"after", "3600s"}});
    control.call("fault_clear");
  }

  std::uint64_t messages = 0;
  for (const Stream& stream : steady) {
    const std::uint64_t further = stream.board().sent + 4 * std::uint64_t{Stream::kWindow};
    await([&] { return stream.board().received > further; });
    EXPECT_EQ(stream.board().wrong, 0U);
    messages += stream.board().received;
  }
  EXPECT_EQ(drops(), drops_before);
  EXPECT_GT(kills, 0U);
  std::printf("%u revocations and %u kills under %ju checked messages\n", revocations, kills,
              messages);
}

}  // namespace
}  // namespace ibemu::test
