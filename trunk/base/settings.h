// The settings of each medium that a trunk can run on.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "trunk/base/identity.h"

namespace ibemu::trunk {

/// Settings for a pair of rings between daemons of one user on one host. Both ends give the same
/// path, in a folder that exists, and may start in any order. Each makes a lock file beside that
/// path.
struct SharedMemorySettings {
  std::string path;
  Side side = Side::kFirst;
};

/// Settings for UDP. Addresses are HOST:PORT or [IPV6]:PORT. A host may be a name, which is looked
/// up repeatedly while the link is down. So an address that cannot be found or bound is not an
/// error: the trunk's status reports it until it works.
struct UdpSettings {
  std::string local;
  std::string peer;
  /// The largest IP packet on the path, which is at least 576 bytes. No datagram is ever
  /// fragmented.
  std::size_t mtu = 1500;
  /// Plain socket calls are used if this is false, or if the kernel refuses io_uring.
  bool use_io_uring = true;
  /// The size to request for the socket's buffers, in bytes. The window follows from how much of
  /// that net.core.rmem_max allows: with its usual 208 KiB, some 150 KiB may be in flight.
  std::size_t socket_buffer = std::size_t{4} << 20;
};

/// Settings for Ethernet frames of type 0x88B5 on a DPDK port, which the trunk has to itself. The
/// driver's own buffers must hold the MTU: for 8000, that takes `bsize=8192` on net_memif, or
/// `blocksz=16384,framesz=8192` on net_af_packet. Each memif needs a `socket=` of its own, and that
/// driver trusts its peer.
struct DpdkSettings {
  /// The EAL's arguments, without a program name. A process has one EAL, so all of its trunks must
  /// give the same.
  std::vector<std::string> eal_arguments;
  /// The name of a port that those arguments make, such as "net_memif0" or "0000:03:00.0"; or
  /// device arguments that add one, such as "net_af_packet0,iface=eth1".
  std::string port;
  /// The only MAC address that is sent to and accepted. Leave it empty on a wire with just two
  /// ends, to broadcast and accept any.
  std::string peer_mac;
  std::size_t mtu = 1500;
  /// The path of the DPDK module. If it is empty, ../lib/libibemu-dpdk.so is used, relative to the
  /// running program.
  std::string module;
};

}  // namespace ibemu::trunk
