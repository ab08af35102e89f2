#include "tests/topology/describe.h"

namespace ibemu::fabric {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;

TEST(Generate, StarPutsNodeNOnPortN) {
  const Topology star = generate_topology("star:2");
  EXPECT_THAT(cables_of(star),
              ElementsAre("node1:1 4xEDR - sw1:1 4xEDR", "node2:1 4xEDR - sw1:2 4xEDR"));
  EXPECT_THAT(devices_of(star),
              ElementsAre("sw1 'sw1' 2 ports 0x21be00200010000",
                          "node1 'node1 ibemu0' 1 ports 0x21be00100010000 0x21be00100010001",
                          "node2 'node2 ibemu0' 1 ports 0x21be00100020000 0x21be00100020001"));
}

TEST(Generate, FatTreeGivesHostsALeafsFirstPortsAndSpinesTheNext) {
  EXPECT_THAT(cables_of(generate_topology("Fat-Tree: 2, 2, 1")),
              ElementsAre("node1:1 4xEDR - leaf1:1 4xEDR", "node2:1 4xEDR - leaf2:1 4xEDR",
                          "leaf1:2 4xEDR - spine1:1 4xEDR", "leaf1:3 4xEDR - spine2:1 4xEDR",
                          "leaf2:2 4xEDR - spine1:2 4xEDR", "leaf2:3 4xEDR - spine2:2 4xEDR"));
}

TEST(Generate, RingCloses) {
  EXPECT_THAT(cables_of(generate_topology("ring:3")),
              IsSupersetOf({"sw1:2 4xEDR - sw2:3 4xEDR", "sw3:2 4xEDR - sw1:3 4xEDR"}));
}

TEST(Generate, LargestThreeLevelTreeOf36PortSwitches) {
  const Topology tree = generate_topology("fat-tree:18,18,18,36,18");
  EXPECT_EQ(tree.nodes.size(), 11'664U);
  EXPECT_EQ(tree.cables.size(), 3 * 11'664U);
  EXPECT_EQ(std::ranges::count(tree.devices, 36, &DeviceSpec::port_count), 1'620);
}

TEST(Generate, RefusalsNameTheCause) {
  for (const auto& [text, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"star", "topology 'star': write star:NODES"},
           {"star:0", "'0' is not a number from 1"},
           {"star:-1", "'-1' is not a number"},
           {"star:99999999999999999999999", "is not a number"},
           {"star:255", "255 ports on a switch, and the limit is 254"},
           {"ring:1", "at least 2"},
           {"ring:126", "64 hops"},
           {"fat-tree:2,2", "write fat-tree:LEAVES,SPINES,HOSTS_PER_LEAF or"},
           {"fat-tree:250,4,250", "62500 nodes, and the limit is 40000"},
           {"fattree:2,2,1", "write star:NODES, ring:SWITCHES, fat-tree:"}}) {
    const std::string typed = text;
    EXPECT_TRUE(names_generator(typed)) << typed;
    EXPECT_THAT(refusal([&] { generate_topology(typed); }), HasSubstr(cause));
  }
}

TEST(Generate, FileNamesAreNotGenerators) {
  for (const char* name : {"star.yaml", "./star:4", "dumps/ring", "dump-12:30.topo"}) {
    EXPECT_FALSE(names_generator(name)) << name;
  }
}

TEST(FindNode, TakesNameDescriptionOrGuid) {
  const Topology star = generate_topology("star:3");
  for (const char* text : {"node2", "node2 ibemu0", "0x021be00100020000", "021b:e001:0002:0001"}) {
    EXPECT_EQ(find_node(star, text), 1U) << text;
  }
  EXPECT_EQ(refusal([&] { find_node(star, "sw1"); }),
            "unknown node 'sw1'; use node1, node2 or node3");
}

}  // namespace
}  // namespace ibemu::fabric
