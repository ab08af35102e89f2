// Two trunks, joined in one thread and in virtual time.
#pragma once

#include <functional>
#include <map>

#include "tests/sim/random.h"
#include "tests/trunk/recorder.h"
#include "trunk/trunk.h"

namespace ibemu::trunk {

using namespace std::chrono_literals;

class SimulatedCable {
 public:
  static constexpr Duration kLatency = 20us;
  static constexpr Key kKey{{1, 2, 3}};

  struct End {
    Identity identity{.fabric = "fabric", .cable = "sw1:1-sw2:1"};
    Capacity capacity{.datagram_size = 1452, .window = 32};
    const Key* key = &kKey;  ///< Null for no encryption, as on shared memory.
    /// Sees each datagram that this end sends, and may change it. Returns when each copy of it
    /// arrives, after the usual latency.
    std::function<std::vector<Duration>(Packet&)> deliveries;
    bool is_stopped = false;  ///< Its process does not run.
    bool medium_is_full = false;

    Recorder heard;
    std::multimap<Instant, Packet> inbox;
    std::vector<Packet> sent;
    std::unique_ptr<Trunk> trunk;

    std::uint64_t discarded(Discard reason) const { return trunk->status().discards[reason]; }
    std::size_t count_sent(Header::Type type) const;
    void lose_if(std::function<bool(const Packet&)> is_lost);
    /// Loses the traffic that follows the next `spared`, and nothing else.
    void lose_one_after(int spared);
  };

  SimulatedCable() { b.identity.side = Side::kSecond; }
  SimulatedCable(const SimulatedCable&) = delete;
  ~SimulatedCable();

  /// As a new daemon would.
  void start(End& end);
  /// Ends the trunk with no goodbye.
  static void kill(End& end);
  /// Starts the ends that do not run yet. Returns whether both came up.
  [[nodiscard]] bool connect();

  /// An end is polled only at the time that it asked for, or when a datagram comes. So a trunk that
  /// asks too late fails here, and one that never lets time pass throws.
  [[nodiscard]] bool run_until(const std::function<bool()>& is_done, Duration limit = 10s);
  void run_for(Duration duration);
  /// Waits for room as need be.
  [[nodiscard]] bool send(End& from, Bytes packet);

  Instant now = Instant{} + 1h;
  End a;
  End b;

 private:
  Deadline wake_time(End& end) const;

  /// Every cable draws the same incarnations, so a recording of one fits another.
  sim::Random random_{1};
};

}  // namespace ibemu::trunk
