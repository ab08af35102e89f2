#include "tests/trunk/recorder.h"

namespace ibemu::trunk {

Packet numbered_packet(std::uint32_t number, std::size_t size) {
  Packet packet(size);
  for (std::size_t i = 0; i < size; ++i) packet[i] = static_cast<std::uint8_t>(number + i % 251);
  if (size >= sizeof number) store_be<sizeof number>(packet, 0, number);
  return packet;
}

Packet nth_packet(std::uint32_t number) {
  constexpr std::size_t kSizes = wire::kMaxPacketSize - wire::kMinPacketSize + 1;
  return numbered_packet(number, wire::kMaxPacketSize - std::size_t{number} * 97 % kSizes);
}

std::string numbered_message(std::uint32_t number, std::size_t size) {
  const Packet bytes = numbered_packet(number, size);
  return {bytes.begin(), bytes.end()};
}

}  // namespace ibemu::trunk
