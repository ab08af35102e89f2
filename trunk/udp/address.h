#pragma once

#include <netinet/in.h>
#include <tl/expected.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ibemu::trunk {

/// An IPv4 or IPv6 address and a port, as the socket calls take them.
union UdpAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;

  int family() const { return any.sa_family; }
  socklen_t size() const { return family() == AF_INET ? sizeof v4 : sizeof v6; }
  bool operator==(const UdpAddress& other) const;
};

/// A host name or IP address that has not been resolved, and a UDP port.
struct HostAndPort {
  /// Parses HOST:PORT or [IPV6]:PORT. Throws std::invalid_argument if the text is anything else.
  static HostAndPort parse(std::string_view text);
  std::string text() const;

  std::string host;
  std::uint16_t port = 0;
};

/// One address or more, or a line that says why there is none.
using Addresses = tl::expected<std::vector<UdpAddress>, std::string>;

/// Resolves the name with getaddrinfo(), which can block for many seconds.
Addresses look_up(const HostAndPort& name);
using LookUp = std::function<Addresses(const HostAndPort&)>;

/// Converts a host that is written as an IP address, and fails for any other. It never blocks.
Addresses parse_numeric(const HostAndPort& name);

}  // namespace ibemu::trunk
