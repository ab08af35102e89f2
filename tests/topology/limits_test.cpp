// Files that are small, but would cost a careless reader endless time or memory.
#include "topology/limits.h"

#include "fabric/faults/scenario.h"
#include "tests/topology/describe.h"
#include "topology/parse.h"
#include "topology/text.h"

namespace ibemu::fabric {
namespace {

using testing::EndsWith;
using testing::StartsWith;

std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

std::string topology_refusal(const std::string& text) {
  return refusal([&] { parse_topology(text, "f"); });
}

Scenario scenario(const std::string& text) {
  return parse_scenario(generate_topology("star:2"), text, "f");
}

TEST(Aliases, StandForWhatTheyName) {
  const Topology topology = parse_topology(
      "version: 1\n"
      "nodes:\n"
      "- {name: a, adapters: &rails [{ports: 2}, {}]}\n"
      "- {name: b, adapters: *rails}\n",
      "f");
  ASSERT_EQ(topology.devices.size(), 4U);
  EXPECT_EQ(topology.devices[2].port_count, 2);
}

TEST(Aliases, CountTowardsTheLimitsAsIfWrittenOut) {
  constexpr const char* kTooLarge = "f:2: with its aliases written out, it would have more than";
  const auto with_eal = [](std::size_t aliases) {
    return "version: 1\nsites: [{name: a, switches: sw1, eal: [&a " +
           std::string(kMaxYamlBytes / 128, 'x') + repeated(", *a", aliases) +
           "]}]\nbase: star:2\n";
  };
  EXPECT_EQ(topology_refusal(with_eal(126)), "accepted");
  EXPECT_THAT(topology_refusal(with_eal(127)), StartsWith(kTooLarge));

  std::string doubling = "[&a0 []";
  for (int level = 1; level < 70; ++level) {
    doubling += fmt::format(", &a{0} [*a{1}, *a{1}]", level, level - 1);
  }
  EXPECT_THAT(topology_refusal("version: 1\nnodes: " + doubling + "]"), StartsWith(kTooLarge));
  EXPECT_THAT(refusal([&] { scenario("version: 1\nfaults: " + doubling + "]"); }),
              StartsWith(kTooLarge));
}

TEST(Aliases, CannotHoldThemselves) {
  EXPECT_EQ(topology_refusal("version: 1\nnodes: &a [*a]"),
            "f:2: an alias is inside what it names");
}

TEST(Nesting, IsRefusedBeforeTheStackRunsOut) {
  for (const char* level : {"[", "{a: ", "- ", "? "}) {
    EXPECT_THAT(topology_refusal("version: 1\nnodes:\n " + repeated(level, 5000)),
                EndsWith("lists or maps are nested too deeply"));
  }
}

TEST(Documents, AStrayCommaIsRefused) {
  constexpr const char* kStray = "f:1: not valid YAML: a mark here belongs to no list or map";
  EXPECT_EQ(topology_refusal("{version: 1, base: 'star:2'},"), kStray);
  EXPECT_EQ(refusal([] { scenario(","); }), kStray);
}

TEST(Documents, OnlyEmptyOnesMayFollowTheFirst) {
  EXPECT_EQ(topology_refusal("version: 1\nbase: star:2\n---\n---\n"), "accepted");
  EXPECT_EQ(topology_refusal("version: 1\nbase: star:2\n---\n---\nrouting: up-down\n"),
            "f:5: a second YAML document starts here");
}

TEST(Documents, AScenarioMayBeCopiedWithItsMarkdownFence) {
  EXPECT_EQ(scenario("```yaml\nversion: 1\nfaults: {kind: sm-stop}\n```\n").faults.size(), 1U);
}

TEST(Documents, MayBeCopiedWithWhatElseTheTerminalShowed) {
  EXPECT_EQ(scenario("$ cat f\nversion: 1\nfaults: {kind: sm-stop}\n").faults.size(), 1U);
  EXPECT_EQ(topology_refusal("src/query_smp.c:195; umad (DR path slid 0) bad status 110\n"
                             "Ca 1 \"a\""),
            "accepted");
}

TEST(EndPorts, AreLimitedOverAllAdapters) {
  std::string text;
  for (std::size_t i = 0; i <= kMaxEndPorts / 250; ++i) text += fmt::format("Ca 250 \"h{}\"\n", i);
  EXPECT_EQ(topology_refusal(text),
            "f:401: more than 100000 ports on adapters and routers, the limit");
}

TEST(Messages, ShowOnlyALittleOfALongName) {
  EXPECT_EQ(topology_refusal("Ca 1 \"" + std::string(5000, 'x') + "\"\n[1] \"y\"[1]"),
            "f:2: the peer 'y' is missing from the file; use " + std::string(70, 'x') + "...");
}

TEST(Text, IsNeverCutWithinACharacter) {
  EXPECT_EQ(quote("x" + repeated("é", 40)), "'x" + repeated("é", 34) + "...'");
  const Topology topology = parse_topology(R"(Ca 1 "a" # "x)" + repeated("é", 40) + '"', "f");
  EXPECT_EQ(topology.devices[0].description, "x" + repeated("é", 31));
}

}  // namespace
}  // namespace ibemu::fabric
