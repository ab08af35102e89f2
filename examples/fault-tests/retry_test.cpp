// Tests verbs code under faults, with GoogleTest. Build and run it as:
//
//   c++ -I.. retry_test.cpp -o retry_test -libverbs -lgtest -lgtest_main
//   ibemu run --topology ../pair.yaml -- ./retry_test
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <nlohmann/json.hpp>

#include "pair.h"

namespace {

using nlohmann::json;

/// Sends a command to the fabric, and throws if it is refused.
json ibemu(const std::string& command, json request = json::object()) {
  const char* fabric = std::getenv("IBEMU_FABRIC");
  if (fabric == nullptr) throw std::runtime_error("start this under 'ibemu run'");
  sockaddr_un address{AF_UNIX, {}};
  (std::string{fabric} + "/ibemu.sock").copy(address.sun_path, sizeof address.sun_path - 1);
  request.update({{"version", 1}, {"command", command}});
  const std::string line = request.dump() + "\n";

  const int daemon = socket(AF_UNIX, SOCK_STREAM, 0);
  must(daemon >= 0, "socket");
  must(connect(daemon, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0, "connect");
  must(send(daemon, line.data(), line.size(), 0) == static_cast<ssize_t>(line.size()), "send");
  std::string text;
  for (char letter = 0; letter != '\n' && recv(daemon, &letter, 1, 0) == 1;) text += letter;
  close(daemon);

  json reply = json::parse(text);
  if (!reply.at("ok")) throw std::runtime_error(reply.at("error"));
  return reply;
}

class Write : public testing::Test {
 protected:
  void SetUp() override {
    open_pair(&a, &b);
    connect_pair(&a, &b);
  }
  void TearDown() override {
    ibemu("fault_clear");
    close_pair(&a, &b);
  }

  end a{};
  end b{};
};

TEST_F(Write, SurvivesALostAcknowledgement) {
  ibemu("fault_add",
        {{"kind", "drop"}, {"target", "sw1:1"}, {"options", {{"opcode", "ack"}, {"nth", 1}}}});

  ASSERT_EQ(post(&a, IBV_WR_RDMA_WRITE), 0);

  EXPECT_EQ(next_status(&a), IBV_WC_SUCCESS);
  EXPECT_EQ(ibemu("fault_list")["faults"][0]["fired"], 1);
}

TEST_F(Write, FailsWithoutCredit) {
  ibemu("fault_add", {{"kind", "credit-stall"}, {"target", "node1:1"}});

  ASSERT_EQ(post(&a, IBV_WR_RDMA_WRITE), 0);

  EXPECT_EQ(next_status(&a), IBV_WC_RETRY_EXC_ERR);
  const std::string cause = ibemu("why")["failures"].back()["cause"];
  EXPECT_NE(cause.find("node1:1 has had no credit on VL0"), std::string::npos) << cause;
}

}  // namespace
