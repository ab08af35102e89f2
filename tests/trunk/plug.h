#pragma once

#include <span>

#include "trunk/open.h"

namespace ibemu::trunk {

enum class Kind : std::uint8_t { kSharedMemory, kUdpUring, kUdpPlain, kMemif, kAfPacket };

/// The key that all plugs have.
const Key& test_key();

/// One end of a cable, in a form that can be passed to another program.
struct Plug {
  static Plug from_words(std::span<char*> words);
  std::vector<std::string> to_words() const;

  MediumSettings settings() const;
  Identity identity() const {
    return {.fabric = fabric, .cable = "a:1-b:1", .side = side, .timeout = timeout};
  }

  Kind kind{};
  Side side{};
  std::string local;  ///< A path, an address or a DPDK device.
  std::string peer;   ///< An address, of UDP or Ethernet.
  std::size_t mtu = 1500;
  std::string fabric = "test";
  /// So long that a busy machine takes no link down.
  Duration timeout = std::chrono::minutes{5};
};

}  // namespace ibemu::trunk
