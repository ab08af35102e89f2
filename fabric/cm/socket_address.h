// The addresses of rdma_cm, and how IBA's annex A11 puts them on the wire.
#pragma once

#include <optional>

#include "wire/bytes.h"
#include "wire/ip_address.h"
#include "wire/types.h"

namespace ibemu::fabric::cm {

/// Each has port numbers of its own. With librdmacm's values, which are also the wire's.
enum class PortSpace : std::uint16_t {
  kIpoib = 0x0002,
  kTcp = 0x0106,
  kUdp = 0x0111,
  kIb = 0x013F
};

constexpr std::uint64_t service_id(PortSpace space, std::uint16_t port) {
  return std::uint64_t{static_cast<std::uint16_t>(space)} << 16 | port;
}

struct SocketAddress {
  enum class Family : std::uint8_t { kNone, kIpv4, kIpv6, kIb };

  /// All zeros, in this family.
  static SocketAddress any(Family family);

  bool is_ib() const { return family == Family::kIb; }
  bool is_any() const { return is_ib() ? gid == Gid{} : ip.is_any(); }
  /// Whether a listener on it takes requests for any address. As in Linux, loopback counts.
  bool is_wildcard() const {
    return is_any() || (is_ib() ? gid == Gid{0, Guid{1}} : ip.is_loopback());
  }
  bool same_host(const SocketAddress& other) const { return ip == other.ip && gid == other.gid; }

  Family family = Family::kNone;
  std::uint16_t port = 0;  ///< Of kIb, the service ID's low bits.
  IpAddress ip;
  std::uint32_t scope = 0;

  // Of kIb, which names a GID and a service ID outright.
  Gid gid;
  PKey pkey;
  std::uint64_t service_prefix = 0;
  std::uint64_t service_mask = 0;
};

struct AddressPair {
  SocketAddress source;
  SocketAddress destination;
};

/// What precedes the user's private data in a request by IP address.
std::array<std::uint8_t, 36> write_ip_header(const AddressPair& addresses);
/// Nothing if the private data starts with no such header. The destination's port is not in it.
std::optional<AddressPair> read_ip_header(Bytes private_data);

/// The MGID of a multicast address, by IPoIB's rule (RFC 4391). Zero leaves the choice to the SA.
Gid multicast_gid(const SocketAddress& group, PortSpace space, PKey pkey);

}  // namespace ibemu::fabric::cm
