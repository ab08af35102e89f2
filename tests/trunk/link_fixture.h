#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include "tests/trunk/drive.h"
#include "tests/trunk/far_end.h"
#include "tests/trunk/recorder.h"
#include "tests/trunk/wiring.h"

namespace ibemu::trunk {

/// A trunk in this process, and a far end that echoes.
class LinkFixture : public testing::Test {
 protected:
  /// A call that blocks would never reach the limit of a wait.
  LinkFixture() { alarm(120); }
  ~LinkFixture() override {
    trunk.reset();
    alarm(0);
  }

  /// Call it from SetUp(), where it can skip the test.
  void lay(Kind kind, std::size_t mtu = 1500) {
    if (const auto obstacle = obstacle_to(kind)) GTEST_SKIP() << *obstacle;
    wiring.emplace(kind, mtu);
  }

  void open() { open(wiring->near.settings()); }
  void open(const MediumSettings& settings) {
    trunk.reset();
    trunk = open_trunk(wiring->near.identity(), settings, test_key, heard);
  }

  testing::AssertionResult until(const std::function<bool()>& is_done) {
    if (drive(*trunk, is_done)) return testing::AssertionSuccess();
    const Status status = trunk->status();
    return testing::AssertionFailure()
           << (status.is_up ? "the link is up" : status.cause) << ", " << heard.packets.size()
           << " packets came, and discards are " << testing::PrintToString(status.discards.counts);
  }

  testing::AssertionResult cause_becomes(std::string_view part) {
    return until([&] { return trunk->status().cause.find(part) != std::string::npos; });
  }

  /// Starts the ends that do not run yet, and waits until both are up.
  testing::AssertionResult connect() {
    if (!trunk) open();
    if (!far) far.emplace(wiring->far);
    heard.messages.clear();
    // A ping goes down with its link, so each new link gets another.
    int pinged_at = -1;
    return until([&] {
      if (pinged_at != heard.ups && trunk->send_message("ping")) pinged_at = heard.ups;
      return !std::exchange(heard.messages, {}).empty();
    });
  }

  /// Sends packets from number `sent` on, and expects all from 0 on to come back.
  testing::AssertionResult echoes(std::uint32_t count, std::uint32_t sent = 0) {
    auto result = until([&] {
      while (sent < count && trunk->send_packet(nth_packet(sent))) ++sent;
      return heard.packets.size() >= count;
    });
    for (std::uint32_t n = 0; result && n < heard.packets.size(); ++n) {
      if (heard.packets[n] != nth_packet(n)) return testing::AssertionFailure() << "packet " << n;
    }
    heard.packets.clear();
    return result;
  }

  std::uint64_t discarded(Discard reason) const { return trunk->status().discards[reason]; }

  std::optional<Wiring> wiring;
  Recorder heard;
  std::optional<FarEnd> far;
  std::unique_ptr<Trunk> trunk;
};

}  // namespace ibemu::trunk
