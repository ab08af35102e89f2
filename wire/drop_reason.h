#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ibemu {

/// Why a packet went no further. Every drop, in a switch or an adapter, names one of these.
enum class DropReason : std::uint8_t {
  // The packet itself.
  kBadLength,
  kBadHeader,
  kUnknownOpcode,
  kBadIcrc,
  kBadVcrc,
  // Ports and switches.
  kPortNotActive,
  kBadVl,
  kNoRoute,
  kWrongDlid,
  kOverMtu,
  kVl15Overflow,
  kLifetimeExpired,
  kPartitionEnforced,
  kBadDirectedRoute,
  kBadMad,
  kMadOverflow,
  kInjected,
  kBufferOverrun,
  // The receiving adapter.
  kReceiverPaused,
  kNoSuchQp,
  kQpNotReady,
  kWrongService,
  kWrongPath,
  kBadPKey,
  kBadQKey,
  kNoReceiveWqe,
  kReceiveTooSmall,
  kOutOfSequence,
  kDuplicate,
  kInvalidRequest,
  kAccessViolation,
  kUnexpectedResponse,  // Keep last, or move kDropReasonCount.
};
inline constexpr std::size_t kDropReasonCount =
    static_cast<std::size_t>(DropReason::kUnexpectedResponse) + 1;

/// The reason's name in `ibemu status`, such as "no_such_qp". Scripts rely on these.
std::string_view name_of(DropReason reason);

/// One counter for each reason.
template <typename Counter = std::uint64_t>
struct DropCounters {
  std::array<Counter, kDropReasonCount> counts{};

  Counter& operator[](DropReason reason) { return counts[static_cast<std::size_t>(reason)]; }
  const Counter& operator[](DropReason reason) const {
    return counts[static_cast<std::size_t>(reason)];
  }
  DropCounters& operator+=(const DropCounters& other) {
    for (std::size_t i = 0; i < kDropReasonCount; ++i) counts[i] += other.counts[i];
    return *this;
  }
};

}  // namespace ibemu
