#pragma once

#include <string>
#include <vector>

#include "trunk/base/listener.h"
#include "wire/packet.h"

namespace ibemu::trunk {

using Packet = std::vector<std::uint8_t>;

/// Keeps all that a trunk tells it.
struct Recorder final : Listener {
  void on_up() override { ++ups; }
  void on_down(std::string_view cause) override { causes.emplace_back(cause); }
  void on_room() override { ++rooms; }
  void on_packet(Bytes packet) override { packets.emplace_back(packet.begin(), packet.end()); }
  void on_flow_control(const wire::FlowControl& packet) override { credits.push_back(packet); }
  void on_message(std::string_view message) override { messages.emplace_back(message); }

  int ups = 0;
  int rooms = 0;
  std::vector<std::string> causes;
  std::vector<Packet> packets;
  std::vector<wire::FlowControl> credits;
  std::vector<std::string> messages;
};

/// Starts with its number, and has a pattern that shows if a piece is out of place.
Packet numbered_packet(std::uint32_t number, std::size_t size);
/// The sizes step through all that are possible.
Packet nth_packet(std::uint32_t number);
std::string numbered_message(std::uint32_t number, std::size_t size);

}  // namespace ibemu::trunk
