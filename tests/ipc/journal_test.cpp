#include "ipc/attachment/journal.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "wire/causes/provider.h"
#include "wire/causes/render.h"
#include "wire/packet.h"

namespace ibemu::ipc {
namespace {

using Kind = Incident::Kind;

class Journal : public testing::Test {
 protected:
  std::vector<JournalEntry> read_all() {
    std::vector<JournalEntry> entries;
    while (reader.has_records()) {
      if (auto entry = reader.read()) entries.push_back(std::move(*entry));
    }
    return entries;
  }

  std::unique_ptr<Ring> ring = std::make_unique<Ring>();
  JournalWriter writer{*ring};
  JournalReader reader{*ring};
};

TEST_F(Journal, CarriesTextsAndPackets) {
  const std::vector<std::uint8_t> packet(wire::kMaxPacketSize, 7);
  writer.write_dropped_packet({{.kind = Kind::kDrop}, {}, causes::kSystemError("no receive")},
                              packet);
  writer.write(
      {{.status = 12}, causes::kSystemError("what"), causes::kSystemError(std::string(5000, 'x'))});

  const auto entries = read_all();
  ASSERT_EQ(entries.size(), 2U);
  EXPECT_EQ(render(entries[0].cause), "no receive");
  EXPECT_EQ(entries[0].packet, packet);
  EXPECT_EQ(entries[1].status, 12);
  EXPECT_EQ(render(entries[1].what), "what");
  EXPECT_EQ(render(entries[1].cause), std::string(1024, 'x'));
}

TEST_F(Journal, CarriesIdsAndCausesUnchanged) {
  const Cause what = causes::kVerbFailed(VerbId{"ibv_reg_mr"}, ENOMEM);
  writer.write({{.id = IncidentId{7}, .parent = kDeviceFatalIncident}, what, causes::kDaemonGone});

  const auto entries = read_all();
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(entries[0].id, IncidentId{7});
  EXPECT_EQ(entries[0].parent, kDeviceFatalIncident);
  EXPECT_EQ(entries[0].what, what);
  EXPECT_EQ(code_of(entries[0].cause), "daemon_gone");
}

TEST_F(Journal, AnEntryWithAMalformedCauseIsSkipped) {
  const Cause cause = causes::kInjectedVerbError("damaged");
  writer.write({{}, {}, cause});
  writer.write({{.status = 12}});
  const MutableBytes memory{reinterpret_cast<std::uint8_t*>(ring.get()), sizeof(Ring)};
  const auto written = std::ranges::search(memory, cause.bytes());
  ASSERT_FALSE(written.empty());
  written[sizeof(causes::LineId)] = 100;  // This is the length of the text.

  const auto entries = read_all();
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(entries[0].status, 12);
}

TEST_F(Journal, AFloodOfDropsLeavesRoomForAFailure) {
  for (int i = 0; i < 100'000; ++i) writer.write({{.kind = Kind::kDrop}});
  writer.write({{.kind = Kind::kCompletion}});
  EXPECT_EQ(read_all().back().kind, Kind::kCompletion);
}

TEST_F(Journal, NonsenseIsSkipped) {
  RingWriter raw{*ring};
  for (const std::size_t size : {1, 40, 4000}) raw.write(std::vector<std::uint8_t>(size, 0xFF));
  EXPECT_TRUE(read_all().empty());
}

}  // namespace
}  // namespace ibemu::ipc
