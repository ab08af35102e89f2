#pragma once

#include <thread>

#include "ipc/control/adapter_client.h"
#include "tests/verbs/peer.h"

namespace ibemu::test {

/// Stands between the two ends of a pair, on an adapter of its own, and passes their packets on.
/// So a test can show each end what no working peer would send.
class Relay {
 public:
  /// May change the packet. Returns false to lose it. It runs on the relay's thread.
  using Tamper = std::function<bool(wire::Packet&)>;

  /// Connects the pair through itself.
  Relay(const Pair& pair, Tamper tamper, const Tweak& tweak = {});

 private:
  void run(const std::stop_token& stop);
  void forward(ipc::RingWriter& writer, wire::Packet packet);

  ipc::AdapterClient client_{"ibemu2"};
  Lid lid_;
  Qpn first_qpn_;
  std::array<Address, 2> ends_;  ///< Packets for the first QPN go to the first.
  Tamper tamper_;
  std::jthread thread_;
};

}  // namespace ibemu::test
