#pragma once

#include "tests/verbs/peer.h"

namespace ibemu::test {

/// A port's membership of one multicast group, asked of the subnet administrator by libibumad.
class Membership {
 public:
  Membership(const Peer& peer, std::uint32_t qkey);
  Membership(const Membership&) = delete;
  ~Membership();

  const ibv_gid mgid{.raw = {0xFF, 0x12, 0x1B, 0xE0, 0xFF, 0xFF, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
  std::uint16_t mlid = 0;

 private:
  /// Returns the group's LID, or 0 on failure.
  std::uint16_t ask(std::uint8_t method) const;

  const Peer& peer_;
  std::uint32_t qkey_;
};

}  // namespace ibemu::test
