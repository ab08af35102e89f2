#include "wire/ip_address.h"

#include <arpa/inet.h>

namespace ibemu {

std::optional<IpAddress> IpAddress::parse(const std::string& text) {
  IpAddress address;
  if (inet_pton(AF_INET6, text.c_str(), address.bytes.data()) == 1) return address;
  std::array<std::uint8_t, 4> v4{};
  if (inet_pton(AF_INET, text.c_str(), v4.data()) == 1) return from_v4(v4);
  return std::nullopt;
}

IpAddress IpAddress::from_v4(std::span<const std::uint8_t, 4> bytes) {
  return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, bytes[0], bytes[1], bytes[2], bytes[3]}};
}

std::string to_string(const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return address.is_v4() ? inet_ntop(AF_INET, address.v4().data(), text.data(), text.size())
                         : inet_ntop(AF_INET6, address.bytes.data(), text.data(), text.size());
}

}  // namespace ibemu
