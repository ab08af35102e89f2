// A cut-through lane: a ring that takes one flow straight from its writer to its reader.
//
// Order holds because every change of way is a notice that travels with the packets, through the
// writer's ring to the daemon and the daemon's ring to the reader:
//
//   writer            daemon                                      reader
//   kWanted   ------> finds a shortcut, and makes the lane
//             <------ kOffered                   kOffered ------> maps it, sets reader_is_ready
//   kEntered  ------> waits for earlier packets, kEntered ------> reads the lane
//             <------ sets is_revoked, kRevoked
//   kLeft     ------> takes the last count,      kLeft    ------> drains it before it reads on
//
// Nobody waits for an answer. The writer looks at is_revoked before each packet, and may also leave
// unasked. If it dies, the daemon sends kLeft for it. A reader that finds the lane full of garbage
// stops reading it and says kSpoilt, on which the daemon revokes it.
#pragma once

#include <cstring>
#include <optional>

#include "ipc/rings/lag_gauge.h"
#include "ipc/rings/ring.h"
#include "wire/flow.h"

namespace ibemu::ipc {

enum class BypassId : std::uint32_t {};

/// The shared memory. Only the two processes and the daemon map it.
struct BypassRing {
  std::atomic<std::uint32_t> is_revoked;
  std::atomic<std::uint32_t> reader_is_ready;

  /// The writer counts a packet before it publishes it.
  alignas(kFalseSharingRange) std::atomic<std::uint64_t> packets;
  std::atomic<std::uint64_t> bytes;
  LagGauge lag;

  Ring ring;
};

/// A record in a ring to or from the daemon. It is shorter than any packet.
struct BypassNotice {
  enum class Kind : std::uint32_t {
    kWanted = 0x4C414E00,
    kOffered,
    kEntered,
    kRevoked,
    kLeft,
    kSpoilt,
    /// This one is not about a lane. It ends the queue check that the process asked for on `flow`.
    kQueuesChecked
  };

  static std::optional<BypassNotice> parse(Bytes record) {
    if (record.size() != sizeof(BypassNotice)) return std::nullopt;
    BypassNotice notice;
    std::memcpy(static_cast<void*>(&notice), record.data(), sizeof notice);
    if (notice.kind < Kind::kWanted || notice.kind > Kind::kQueuesChecked) return std::nullopt;
    return notice;
  }
  Bytes bytes() const { return {reinterpret_cast<const std::uint8_t*>(this), sizeof *this}; }

  Kind kind{};
  BypassId lane{};  ///< In all but kWanted.
  Flow flow;        ///< In all that a writer sends or gets. Its QP is the first of a block.
};
static_assert(sizeof(BypassNotice) < wire::kMinPacketSize);

/// A message on the socket for offers, sent ahead of kOffered. Its descriptors are the BypassRing,
/// and the Presence and the knocker of the process at the other end.
struct BypassOffer {
  enum class Role : std::uint8_t { kWriter, kReader };
  static constexpr std::size_t kDescriptors = 3;

  std::uint64_t neighbour = 0;  ///< The same in all offers that lead to one process.
  BypassId lane{};
  Flow flow;
  Role role{};
  std::uint8_t arrival_port = 0;
};

}  // namespace ibemu::ipc
