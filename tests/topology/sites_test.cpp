#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "topology/load.h"
#include "topology/parse.h"

namespace ibemu::fabric {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Topology parse(const std::string& sites) {
  return parse_topology("version: 1\nbase: fat-tree:2,1,1\n" + sites, "t.yaml");
}

TEST(Sites, NodesFollowTheirSwitchesAndCablesBetweenSitesAreTrunks) {
  const Topology topology = parse(
      "trunks: {first-port: 5000, timeout: 2s, key-file: /lab/key}\n"
      "sites:\n"
      "- {name: a, switches: leaf1, nodes: node2, address: alpha}\n"
      "- {name: b, switches: [leaf2, spine1], address: 'fd00::2', ends: {port: 'leaf2:1', address: "
      "'beta:7'}}\n");

  for (const DeviceSpec& device : topology.devices) {
    EXPECT_EQ(device.site, device.name == "leaf2" || device.name == "spine1" ? 1U : 0U)
        << device.name;
  }
  std::map<std::string, std::string> addresses;
  for (const TrunkSpec& trunk : topology.site_plan.trunks) {
    EXPECT_EQ(trunk.medium, TrunkMedium::kUdp);
    for (const TrunkEndSpec& end : trunk.ends) addresses[name_of(topology, end.port)] = end.address;
  }
  EXPECT_THAT(addresses, testing::ElementsAre(
                             testing::Pair("leaf1:2", testing::StartsWith("alpha:500")),
                             testing::Pair("leaf2:1", "beta:7"),
                             testing::Pair("node2:1", testing::StartsWith("alpha:500")),
                             testing::Pair("spine1:1", testing::StartsWith("[fd00::2]:500"))));
  EXPECT_EQ(topology.site_plan.timeout, std::chrono::seconds{2});
  EXPECT_EQ(topology.site_plan.key_file, "/lab/key");
}

TEST(Sites, RefusalsNameTheLineAndTheCause) {
  const std::string rest = "- {name: b, switches: [leaf2, spine1]}\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"sites:\n- {name: a, switches: [leaf1]}\n", "no site lists leaf2"},
           {"sites:\n- {name: a, switches: [leaf1, leaf2]}\n" + rest,
            "t.yaml:5: leaf2 is at site a already"},
           {"sites:\n- {name: b, switches: [leaf1]}\n" + rest,
            "t.yaml:5: an earlier site is named 'b'"},
           {"sites:\n- {name: a, switches: [node1]}\n",
            "t.yaml:4: 'switches' needs names of switches"},
           {"sites:\n- {name: a, switches: [leaf1], address: alpha}\n" + rest,
            "needs an 'address' for site b"},
           {"sites:\n- {name: a, switches: [leaf1], address: 'alpha:7'}\n" + rest, "with no port"},
           {"sites:\n- {name: a, switches: [leaf1], address: 0.0.0.0}\n" + rest,
            "one host's name or IP address"},
           {"sites:\n- {name: a, switches: [leaf1], ends: {port: 'leaf1:1'}}\n" + rest,
            "t.yaml:4: leaf1:1 has no cable to another site"},
           {"trunks: {medium: dpdk}\nsites:\n- {name: a, switches: [leaf1]}\n" + rest,
            "needs a 'device'"},
           {"routing: {adaptive: true}\nsites:\n- {name: a, switches: [leaf1]}\n" + rest,
            "only within one site"},
           {"trunks: {key-file: key}\nsites:\n" + rest, "an absolute path"},
           {"trunks: {mtu: 9000}\n", "t.yaml:3: 'trunks' are between 'sites'"},
       }) {
    const std::string& sites = text;
    EXPECT_THAT([&] { parse(sites); }, ThrowsMessage<TopologyError>(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace ibemu::fabric
