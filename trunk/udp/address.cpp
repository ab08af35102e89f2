#include "trunk/udp/address.h"

#include <fmt/format.h>
#include <netdb.h>

#include <charconv>
#include <cstring>
#include <memory>
#include <stdexcept>

namespace ibemu::trunk {
namespace {

Addresses get_addresses(const HostAndPort& name, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM};
  addrinfo* first = nullptr;
  const int error =
      getaddrinfo(name.host.c_str(), std::to_string(name.port).c_str(), &hints, &first);
  if (error != 0)
    return tl::unexpected{fmt::format("cannot find {}: {}", name.host, gai_strerror(error))};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, freeaddrinfo};
  std::vector<UdpAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::memcpy(&addresses.emplace_back(), entry->ai_addr, entry->ai_addrlen);
  }
  return addresses;
}

}  // namespace

bool UdpAddress::operator==(const UdpAddress& other) const {
  if (family() != other.family()) return false;
  if (family() == AF_INET) {
    return v4.sin_port == other.v4.sin_port && v4.sin_addr.s_addr == other.v4.sin_addr.s_addr;
  }
  return v6.sin6_port == other.v6.sin6_port && v6.sin6_scope_id == other.v6.sin6_scope_id &&
         IN6_ARE_ADDR_EQUAL(&v6.sin6_addr, &other.v6.sin6_addr);
}

HostAndPort HostAndPort::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const std::string_view digits = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);

  std::uint16_t port = 0;
  const char* end = std::from_chars(digits.begin(), digits.end(), port).ptr;
  if (port == 0 || end != digits.end() || host.empty() ||
      host.find_first_of(is_bracketed ? "[]" : "[]:") != std::string_view::npos) {
    throw std::invalid_argument(fmt::format("'{}' is neither HOST:PORT nor [IPV6]:PORT", text));
  }
  return {std::string{host}, port};
}

std::string HostAndPort::text() const {
  const bool is_v6 = host.find(':') != std::string::npos;
  return is_v6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

Addresses look_up(const HostAndPort& name) { return get_addresses(name, 0); }

Addresses parse_numeric(const HostAndPort& name) { return get_addresses(name, AI_NUMERICHOST); }

}  // namespace ibemu::trunk
