// What an adapter tells of something that went wrong. It knows only its own end, so whoever sees
// the whole fabric puts the story together.
#pragma once

#include <string_view>

#include "wire/drop_reason.h"
#include "wire/opcode.h"
#include "wire/time.h"
#include "wire/types.h"

namespace ibemu {

/// A connection, or a packet's way, as one adapter sees it.
struct Ends {
  std::uint8_t port = 0;  ///< Zero if it is not known.
  Sl sl;
  Lid lid;
  Lid peer_lid;
  Qpn qp;
  Qpn peer_qp;
};

/// Plain data, since it crosses shared memory.
struct Incident {
  enum class Kind : std::uint8_t {
    kCompletion,  ///< A work request has ended in error.
    kEvent,       ///< An asynchronous error.
    kFlush,
    kRefusal,  ///< Of a verb.
    kMisuse,   ///< That hardware would hide.
    kDrop,
    kStall,     ///< A reliable QP has long had no acknowledgement,
    kProgress,  ///< and now it has, or has given up.
    /// An acknowledgement is overdue, and the adapter asks whether it may still be in some queue.
    kQueueCheck,
    kLast = kQueueCheck,
  };
  /// Where the cause is to be found, if the adapter does not know it.
  enum class Lead : std::uint8_t { kNone, kPeersRefusal, kSilence };

  Kind kind = Kind::kCompletion;
  Lead lead = Lead::kNone;
  std::uint8_t status = 0;       ///< Of a completion.
  std::uint8_t is_intended = 0;  ///< Set for what a sound program may well provoke.
  DropReason reason = DropReason::kBadLength;
  wire::Opcode opcode;  ///< Of a dropped packet.
  Ends ends;
  std::uint32_t count = 1;
  Duration waited{};  ///< Since the last progress.
};

/// The texts are borrowed.
struct IncidentReport : Incident {
  std::string_view what;   ///< As the program saw it: "SEND (wr_id 7) failed with status 12".
  std::string_view cause;  ///< What follows "because".
};

/// An adapter tells of the same trouble no more often than this.
inline constexpr Duration kIncidentInterval = std::chrono::milliseconds{1};

}  // namespace ibemu
