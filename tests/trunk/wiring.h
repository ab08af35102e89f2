#pragma once

#include <optional>

#include "tests/trunk/plug.h"

namespace ibemu::trunk {

/// Moves this process to a network namespace of its own, the first time, which must be before it
/// has threads. Returns false if that is not allowed.
bool has_private_network();

/// Does nothing outside a private network.
void set_loopback_mtu(std::size_t mtu);

/// Why this machine cannot run a kind of medium, if it cannot.
std::optional<std::string> obstacle_to(Kind kind);

/// An address on loopback that nothing has bound just now.
std::string free_udp_address();

/// What two ends need to meet: a folder, ports or a veth pair.
/// For UDP in a private network, loopback takes the MTU too.
class Wiring {
 public:
  Wiring(Kind kind, std::size_t mtu);
  Wiring(const Wiring&) = delete;
  ~Wiring();

  Plug near;
  Plug far;

 private:
  void lay_memif();
  void lay_veth();

  std::string folder_;
};

}  // namespace ibemu::trunk
