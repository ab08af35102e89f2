#include "switchd/diagnosis/correlation/failure_log.h"

#include <gtest/gtest.h>

#include "wire/causes/render.h"
#include "wire/causes/transport.h"

namespace ibemu::switchd::diagnosis {
namespace {

Failure lost_datagram(const Cause& cause, std::chrono::seconds time = {}) {
  return {.kind = Failure::Kind::kDrop, .cause = cause, .time = WallTime{time}};
}

TEST(FailureLog, DropsThatDifferOnlyInTheirNumbersShareAnEntry) {
  FailureLog log;
  EXPECT_NE(log.add(lost_datagram(causes::kQkeyMismatch(1, 2))), nullptr);
  EXPECT_EQ(log.add(lost_datagram(causes::kQkeyMismatch(0xABCDEF, 2))), nullptr);
  EXPECT_NE(log.add(lost_datagram(causes::kPacketMalformed)), nullptr);
  EXPECT_EQ(log.failures().front().count, 2U);
}

TEST(FailureLog, EachPlaceThatLosesAFlowsDatagramsHasItsOwnEntry) {
  FailureLog log;
  for (const DeviceId device : {1, 2, 1}) {
    Failure loss = lost_datagram(causes::kPacketMalformed, {});
    loss.dropped_at = PortId{device, 1};
    log.add(loss);
  }
  ASSERT_EQ(log.failures().size(), 2U);
  EXPECT_EQ(log.failures()[0].count, 2U);
}

TEST(FailureLog, ARepeatAfterALongBreakIsANewEntry) {
  using namespace std::chrono_literals;
  FailureLog log;
  for (const auto time : {0s, 9s, 18s, 29s}) log.add(lost_datagram(causes::kPacketMalformed, time));
  ASSERT_EQ(log.failures().size(), 2U);
  EXPECT_EQ(log.failures()[0].count, 3U);
  EXPECT_EQ(log.failures()[0].last_repeat, WallTime{18s});
}

TEST(FailureLog, IntendedFailuresAreTheFirstToGo) {
  FailureLog log;
  log.add({});
  for (std::size_t i = 0; i < 2 * FailureLog::kCapacity; ++i) log.add({.is_intended = true});
  EXPECT_EQ(log.failures().size(), FailureLog::kCapacity);
  EXPECT_EQ(log.failures().front().id, 1U);
}

TEST(FailureLog, AFlushWhoseParentHasGoneKeepsItsOwnCause) {
  FailureLog log;
  log.add({.cause = causes::kPacketMalformed, .incident = IncidentId{2}});
  for (std::size_t i = 0; i < FailureLog::kCapacity; ++i) log.add({});

  const Failure* flush = log.add({.kind = Failure::Kind::kFlush,
                                  .cause = causes::kInlineReadOrAtomic,
                                  .parent_incident = IncidentId{2}});

  EXPECT_EQ(flush->caused_by, std::nullopt);
  EXPECT_EQ(code_of(flush->cause), "inline_read_or_atomic");
}

}  // namespace
}  // namespace ibemu::switchd::diagnosis
