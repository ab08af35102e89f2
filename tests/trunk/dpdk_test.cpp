// What is particular to DPDK.
#include <thread>

#include "os/clock.h"
#include "tests/trunk/link_fixture.h"

namespace ibemu::trunk {
namespace {

using testing::HasSubstr;

std::string refusal_of(const DpdkSettings& settings) {
  try {
    open_medium(settings);
  } catch (const std::exception& error) {
    return error.what();
  }
  return "it opened";
}

TEST(TrunkDpdkModule, AnAbsentOrBrokenModuleIsExplained) {
  EXPECT_THAT(refusal_of({.module = IBEMU_SOURCE_DIR "/absent.so"}),
              HasSubstr("absent.so, which is not there: it is built only if DPDK's"));
  EXPECT_THAT(refusal_of({.module = IBEMU_SOURCE_DIR "/README.md"}),
              HasSubstr("cannot load the DPDK module"));
}

template <Kind kKind>
struct DpdkFixture : LinkFixture {
  void SetUp() override { lay(kKind); }
  DpdkSettings settings() const { return std::get<DpdkSettings>(wiring->near.settings()); }
};
using TrunkMemif = DpdkFixture<Kind::kMemif>;
using TrunkAfPacket = DpdkFixture<Kind::kAfPacket>;

TEST_F(TrunkMemif, BadSettingsAreExplainedAndHarmNoOtherTrunk) {
  ASSERT_TRUE(connect());
  const auto refusal_after = [&](void (*change)(DpdkSettings&)) {
    DpdkSettings changed = settings();
    change(changed);
    return refusal_of(changed);
  };
  EXPECT_THAT(refusal_of(settings()), HasSubstr("net_memif0 is in use already"));
  EXPECT_THAT(refusal_after([](auto& s) { s.port = "net_nothing0"; }), HasSubstr("has no port"));
  EXPECT_THAT(
      refusal_after([](auto& s) { s.port.replace(0, s.port.find(','), "net_memif1,id=1"); }),
      HasSubstr("cannot share the memif socket"));
  EXPECT_THAT(refusal_after([](auto& s) { s.mtu = 100; }), HasSubstr("MTU is from 512"));
  EXPECT_THAT(refusal_after([](auto& s) { s.peer_mac = "xx"; }), HasSubstr("is no MAC address"));
  EXPECT_THAT(refusal_after([](auto& s) { s.eal_arguments.emplace_back("--no-hpet"); }),
              HasSubstr("the same EAL arguments"));
  EXPECT_TRUE(echoes(10));
}

TEST_F(TrunkMemif, AClientsBuffersMustHoldAFrame) {
  DpdkSettings client = settings();
  client.port = "net_memif0,role=client";
  client.mtu = 2035;
  EXPECT_THAT(refusal_of(client),
              HasSubstr("of 2048 bytes are too small for the MTU; give bsize=4096"));
  client.mtu = 2034;
  EXPECT_EQ(refusal_of(client), "it opened");
}

TEST_F(TrunkMemif, OneProcessCanHaveSeveralPorts) {
  ASSERT_TRUE(connect());
  Wiring other{Kind::kMemif, 1500};
  other.near.local.replace(0, other.near.local.find(','), "net_memif1");
  const FarEnd other_far{other.far};
  Recorder other_heard;
  auto second = open_trunk(other.near.identity(), other.near.settings(), test_key, other_heard);
  ASSERT_TRUE(drive(*second, [&] { return echoes(1) && second->send_message("second"); }));
  ASSERT_TRUE(drive(*second, [&] { return echoes(1) && !other_heard.messages.empty(); }));
  second.reset();
  EXPECT_TRUE(echoes(100));
}

struct TrunkMemifServer : TrunkMemif, testing::WithParamInterface<const char*> {};

TEST_P(TrunkMemifServer, GivesUpItsAddressWhenItCloses) {
  std::string& device = wiring->near.local;
  device.replace(device.rfind('=') + 1, std::string::npos, GetParam());
  ASSERT_TRUE(connect());
  far.reset();
  trunk.reset();
  std::swap(wiring->near, wiring->far);
  EXPECT_TRUE(connect());
}

INSTANTIATE_TEST_SUITE_P(Roles, TrunkMemifServer, testing::Values("server", "master"));

TEST_F(TrunkMemif, AClientDoesNotBlockOnAServerThatIsStopped) {
  std::swap(wiring->near, wiring->far);
  ASSERT_TRUE(connect());
  far->stop();
  trunk.reset();
  const auto medium = open_medium(settings());
  // Minutes pass for the medium, with many more occasions to call than a backlog has room for.
  Instant then = os::now();
  for (int turn = 0; turn < 1000; ++turn) {
    medium->maintain(then += std::chrono::seconds{1}, false);
    std::this_thread::yield();
  }
  EXPECT_THAT(medium->problem(), HasSubstr("has no carrier"));
}

TEST_F(TrunkAfPacket, FramesFromAnotherAddressAreCountedAndDropped) {
  wiring->near.peer = "02:00:00:00:00:99";
  open();
  far.emplace(wiring->far);
  ASSERT_TRUE(until([&] { return discarded(Discard::kForeign) >= 3; }));
  EXPECT_EQ(trunk->status().cause, "nothing has been heard from the peer");
}

}  // namespace
}  // namespace ibemu::trunk
