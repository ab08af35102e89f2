// The agents in every port: the SMA and its state machine, and the PMA.
#include "tests/fabric/rig.h"

namespace ibemu::fabric {
namespace {

using wire::MadStatus;
using wire::PortInfo;

Rig unmanaged(Topology topology) { return Rig{std::move(topology), {.subnet_manager = false}}; }

TEST(Sma, DirectedRoutesWorkWithNoLids) {
  Rig rig = unmanaged(generate_topology("fat-tree:2,2,1"));
  Probe probe{rig, "node1"};
  EXPECT_EQ(probe.get<wire::NodeDescription>({1, 3, 2}).to_string(), "leaf2");
  EXPECT_EQ(probe.get<wire::NodeInfo>({1, 3, 2}).local_port, 3);
  EXPECT_EQ(probe.get<wire::NodeInfo>({}).port_guid, rig.attributes("node1").guids[0]);

  // A port that is not there, and a path through an adapter.
  probe.get<wire::NodeInfo>({1, 9});
  probe.get<wire::NodeInfo>({1, 3, 2, 1, 1});
  EXPECT_EQ(probe.timeouts, 2U);
  EXPECT_EQ(rig.drops(DropReason::kBadDirectedRoute), 4U);
}

TEST(Sma, DirectedRouteMayBeginAndEndByLid) {
  Rig rig{"fat-tree:2,2,1"};
  Probe probe{rig, "node1"};
  wire::Mad smp = wire::directed_smp(wire::Method::kGet, wire::NodeInfo::kAttribute, 0,
                                     std::array<std::uint8_t, 1>{2});
  store_be<2>(smp, wire::Smp::kDrSlid, rig.lid("node1").value);
  store_be<2>(smp, wire::Smp::kDrDlid, rig.lid("node2").value);
  const auto response = probe.ask({rig.lid("spine1")}, smp);
  ASSERT_TRUE(response);
  EXPECT_EQ(wire::unpack<wire::NodeInfo>(wire::Smp::data(*response)).port_guid,
            rig.attributes("node2").guids[0]);
}

TEST(Sma, PortGoesFromInitToActiveOnlyByArmed) {
  Rig rig = unmanaged(generate_topology("star:1"));
  Probe probe{rig, "node1"};
  const auto become = [&](const std::vector<std::uint8_t>& route, PortState state) {
    return probe.change_port(route, 1, [&](PortInfo& info) { info.state = state; });
  };
  EXPECT_EQ(become({}, PortState::kActive), MadStatus::kInvalidValue);
  EXPECT_EQ(become({}, PortState::kInit), MadStatus::kInvalidValue);
  EXPECT_EQ(become({}, PortState::kArmed), MadStatus::kOk);
  EXPECT_EQ(become({}, PortState::kActive), MadStatus::kInvalidValue) << "its peer is in Init";
  EXPECT_EQ(become({1}, PortState::kArmed), MadStatus::kOk);
  EXPECT_EQ(become({}, PortState::kActive), MadStatus::kOk);

  rig.send("node1", {Lid{7}});
  EXPECT_EQ(rig.attributes("sw1:1").state, PortState::kActive) << "data activates an armed port";

  EXPECT_EQ(become({1}, PortState::kDown), MadStatus::kOk);
  EXPECT_EQ(rig.attributes("node1").state, PortState::kInit);
  EXPECT_EQ(rig.counters("node1").link_downs, 1U);
}

TEST(Sma, SlowerEndWinsAndChangesWaitForTheNextTraining) {
  Topology topology = generate_topology("star:1");
  topology.cables[0].a = {topology.cables[0].a.port, LinkWidth::k12x, LinkSpeed::kFdr10};
  topology.cables[0].b = {topology.cables[0].b.port, LinkWidth::k4x, LinkSpeed::kNdr};
  Rig rig = unmanaged(topology);
  const auto link = [&] {
    return std::pair{rig.attributes("node1").width, rig.attributes("node1").speed};
  };
  EXPECT_EQ(link(), std::pair(LinkWidth::k4x, LinkSpeed::kFdr10));

  Probe probe{rig, "node1"};
  probe.change_port({1}, 1,
                    [](PortInfo& info) { info.widths_enabled = 1, info.speeds_enabled = 3; });
  EXPECT_EQ(link(), std::pair(LinkWidth::k4x, LinkSpeed::kFdr10));
  probe.change_port({1}, 1, [](PortInfo& info) { info.physical_state = PhysicalState::kPolling; });
  EXPECT_EQ(link(), std::pair(LinkWidth::k1x, LinkSpeed::kDdr));
  EXPECT_EQ(probe.change_port({1}, 1, [](PortInfo& info) { info.speeds_enabled = 8; }),
            MadStatus::kInvalidValue);
}

TEST(Sma, DisabledPortStaysDownUntilItIsEnabled) {
  Rig rig{"star:2"};
  Probe probe{rig, "node1"};
  probe.change_port({1}, 2, [](PortInfo& info) { info.physical_state = PhysicalState::kDisabled; });
  rig.set_plugged("node2", false);
  rig.set_plugged("node2", true);
  ASSERT_TRUE(rig.settle());
  EXPECT_EQ(rig.attributes("sw1:2").physical_state, PhysicalState::kDisabled);
  EXPECT_EQ(rig.attributes("node2").physical_state, PhysicalState::kPolling);

  probe.change_port({1}, 2, [](PortInfo& info) { info.physical_state = PhysicalState::kPolling; });
  ASSERT_TRUE(rig.settle());
  EXPECT_TRUE(rig.reaches("node1", "node2"));
}

TEST(Sma, MKeyProtectsAPortUntilItsLeaseRunsOut) {
  Rig rig = unmanaged(generate_topology("star:1"));
  Probe probe{rig, "node1"};
  probe.change_port({1}, 0, [](PortInfo& info) {
    info.mkey = 42;
    info.mkey_protection = 2;
    info.mkey_lease_seconds = 5;
  });
  probe.get<PortInfo>({1});
  EXPECT_EQ(probe.timeouts, 1U);

  rig.now += 5s;
  const auto info = probe.get<PortInfo>({1});
  EXPECT_EQ(info.mkey, 42U);
  EXPECT_EQ(info.mkey_violations, 2);
}

TEST(Sma, TrapIsRepeatedUntilItIsRepressed) {
  Rig rig = unmanaged(generate_topology("star:2"));
  Probe manager{rig,
                {rig.port("node1"), wire::MadClass::kSubnet, 1, method_set({wire::Method::kTrap})}};
  Probe probe{rig, "node1"};
  probe.change_port({}, 0, [](PortInfo& info) { info.lid = Lid{1}; });
  probe.change_port({1}, 0, [](PortInfo& info) { info.lid = Lid{2}, info.sm_lid = Lid{1}; });
  probe.set({1}, 0, wire::LinearForwardingTable{{wire::kNoPort, 1, 0}});
  probe.set({1}, 0, wire::SwitchInfo{.linear_top = Lid{2}, .port_state_change = true});

  rig.set_plugged("node2", false);
  EXPECT_FALSE(rig.settle(600ms));
  ASSERT_EQ(manager.messages.size(), 3U);
  std::vector<std::uint8_t> trap = manager.messages[0];
  EXPECT_EQ(wire::unpack<wire::Notice>(wire::Smp::data(trap)).trap,
            wire::Notice::Trap::kLinkStateChange);
  EXPECT_TRUE(probe.get<wire::SwitchInfo>({1}).port_state_change);

  wire::MadHeader::read(trap).response().write(trap);
  manager.agent->send(rig.now, manager.last_sender, trap);
  EXPECT_TRUE(rig.settle(1ms));
}

/// Returns the data of the answer.
std::vector<std::uint8_t> port_counters(Probe& probe, Lid lid, wire::Method method,
                                        std::uint8_t port, std::uint16_t select = 0) {
  wire::Mad mad{};
  wire::MadHeader{.mad_class = wire::MadClass::kPerformance, .method = method, .attribute = 0x12}
      .write(mad);
  mad[65] = port;
  store_be<2>(mad, 66, select);
  const auto response = probe.ask({lid}, mad).value();
  return {response.begin() + 64, response.end()};
}

TEST(Pma, CountersSaturateAndAreClearedOneByOne) {
  Rig rig{"star:2"};
  for (int round = 0; round < 300; ++round) {
    rig.set_plugged("node2", false);
    rig.set_plugged("node2", true);
  }
  ASSERT_TRUE(rig.settle());
  Probe probe{rig, "node1"};
  const Lid lid = rig.lid("sw1");
  constexpr std::size_t kLinkDowned = 7;
  constexpr std::size_t kXmitPackets = 32;
  EXPECT_EQ(port_counters(probe, lid, wire::Method::kGet, 2)[kLinkDowned], 255);

  const auto cleared = port_counters(probe, lid, wire::Method::kSet, 2, 1 << 2);
  EXPECT_EQ(cleared[kLinkDowned], 0);
  EXPECT_EQ(load_be<std::uint32_t>(cleared, kXmitPackets), rig.counters("sw1:2").xmit_packets);
  EXPECT_EQ(rig.counters("sw1:2").link_downs, 300U);

  port_counters(probe, lid, wire::Method::kGet, 3);
  EXPECT_EQ(probe.status, MadStatus::kInvalidValue);
}

}  // namespace
}  // namespace ibemu::fabric
