#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ibemu::trunk {

/// Why a trunk discarded something. The last two reasons count frames, and the others count
/// datagrams.
enum class Discard : std::uint8_t {
  kForeign,       ///< It is not from the configured peer, or belongs to another protocol.
  kMalformed,     ///< It is cut short, or a field has a value that no sender would give it.
  kWrongVersion,  ///< The peer speaks another version of the protocol.
  kUnencrypted,   ///< The peer is a release that does not encrypt, and this trunk does.
  kWrongKey,      ///< A greeting that this fabric's key did not make, or that has been changed.
  kWrongFabric,   ///< The peer belongs to another fabric.
  kWrongCable,    ///< The peer is an end of another cable, or is this very end.
  /// It is a hello from a new peer while the link is up, so either a restart or a replay.
  kUnconfirmed,
  kForged,      ///< It claims to be of this link, and fails authentication.
  kReplayed,    ///< It is authentic, and has come before or is too old to tell.
  kStale,       ///< It is from before the link last went down.
  kLate,        ///< It is a duplicate, or was overtaken. A cable never reorders.
  kLost,        ///< It had not come when a later one did.
  kSendFailed,  ///< The operating system would not send it.
  kIncomplete,  ///< A piece of a frame whose other pieces were lost.
  kBadVcrc,     ///< A frame that failed its CRC.
};
inline constexpr std::size_t kDiscardCount = static_cast<std::size_t>(Discard::kBadVcrc) + 1;

/// Returns the reason's name in `ibemu status`, such as "wrong_fabric".
std::string_view name_of(Discard reason);

/// One counter for each reason.
struct Discards {
  std::array<std::uint64_t, kDiscardCount> counts{};

  std::uint64_t& operator[](Discard reason) { return counts[static_cast<std::size_t>(reason)]; }
  std::uint64_t operator[](Discard reason) const {
    return counts[static_cast<std::size_t>(reason)];
  }
};

}  // namespace ibemu::trunk
