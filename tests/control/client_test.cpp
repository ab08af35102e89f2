// A client whose daemon is a socket that holds a prepared reply.
#include <gmock/gmock.h>
#include <sys/socket.h>

#include "ipc/control/control_client.h"
#include "ipc/control/messages/failures.h"
#include "ipc/control/messages/status.h"

namespace ibemu::ipc {
namespace {

class Client : public testing::Test {
 protected:
  void reply_with(const std::string& text) const {
    os::send_with(sockets.second.get(), bytes_of(text + '\n'), {}, 0);
  }

  void expect_failure(const auto& request, int number, const std::string& line) {
    try {
      client.call(request);
      ADD_FAILURE() << "the call has succeeded";
    } catch (const os::Error& error) {
      EXPECT_EQ(error.code().value(), number);
      EXPECT_EQ(error.what(), line);
    }
  }

  std::pair<os::FileDescriptor, os::FileDescriptor> sockets = os::socket_pair(SOCK_STREAM);
  ControlClient client{std::move(sockets.first), FabricDirectory{"/lab"}};
};

TEST_F(Client, IgnoresFieldsOfALaterRelease) {
  reply_with(R"({"ok": true, "data_packets": 1, "payload_bytes": 2, "later": {}})");
  EXPECT_EQ(client.call(TrafficRequest{}).payload_bytes, 2U);
}

TEST_F(Client, ThrowsARefusalAsItIs) {
  reply_with(R"({"ok": false, "errno": 13, "error": "not for you"})");
  expect_failure(TrafficRequest{}, EACCES, "not for you");
}

TEST_F(Client, SaysWhatToDoIfAReplyLacksAField) {
  reply_with(R"({"ok": true, "data_packets": 1})");
  expect_failure(TrafficRequest{}, EPROTONOSUPPORT,
                 "fabric '/lab' is run by another release of ibemu (its reply to 'traffic' needs "
                 "\"payload_bytes\", as a whole number); restart it with 'ibemu down' and "
                 "'ibemu up'");
}

TEST_F(Client, SaysWhatToDoIfTheDaemonLacksTheCommand) {
  reply_with(R"({"ok": false, "errno": 38, "error": "unknown command"})");
  expect_failure(TakeHeldBackRequest{}, EPROTONOSUPPORT,
                 "fabric '/lab' is run by another release of ibemu (it has no command "
                 "'take_held_back'); restart it with 'ibemu down' and 'ibemu up'");
}

TEST_F(Client, ReportsADaemonThatHasGone) {
  sockets.second = {};
  expect_failure(TrafficRequest{}, ENODEV,
                 "fabric '/lab' has stopped; start it again with 'ibemu up'");
}

}  // namespace
}  // namespace ibemu::ipc
