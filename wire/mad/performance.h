// Performance management (IBA vol. 1, 16.1): a port's counters, and where attributes keep them.
#pragma once

#include "wire/mad/mad.h"

namespace ibemu::wire {

enum class PortCounter : std::uint8_t {
  kSymbolErrors,
  kLinkErrorRecoveries,
  kLinkDowned,
  kRcvErrors,
  kRcvRemotePhysicalErrors,
  kRcvSwitchRelayErrors,
  kXmitDiscards,
  kXmitConstraintErrors,
  kRcvConstraintErrors,
  kLocalLinkIntegrityErrors,
  kExcessiveBufferOverruns,
  kQp1Dropped,
  kVl15Dropped,
  kXmitData,  ///< In words of four bytes, as is the next.
  kRcvData,
  kXmitPackets,
  kRcvPackets,
  kXmitWait,
  kUnicastXmitPackets,
  kUnicastRcvPackets,
  kMulticastXmitPackets,
  kMulticastRcvPackets,
  // The details of kXmitDiscards and of the receive errors.
  kInactiveDiscards,
  kNeighborMtuDiscards,
  kLifetimeDiscards,
  kLocalPhysicalErrors,
  kMalformedPackets,
  kDlidMappingErrors,
  kVlMappingErrors,  // Keep last, or move kPortCounterCount.
};
inline constexpr std::size_t kPortCounterCount =
    static_cast<std::size_t>(PortCounter::kVlMappingErrors) + 1;

struct PerformanceCounters {
  std::array<std::uint64_t, kPortCounterCount> values{};

  std::uint64_t& operator[](PortCounter counter) {
    return values[static_cast<std::size_t>(counter)];
  }
  std::uint64_t operator[](PortCounter counter) const {
    return values[static_cast<std::size_t>(counter)];
  }
};

inline constexpr std::size_t kPerformanceDataOffset = 64;
/// Within the data: which port is meant, and for a Set which counters to clear.
inline constexpr std::size_t kPortSelectOffset = 1;
inline constexpr std::uint8_t kAllPorts = 0xFF;

/// One counter of an attribute. Offsets are in bits from the start of the data.
struct CounterField {
  PortCounter counter;
  std::uint16_t offset;
  std::uint8_t bits;  ///< A counter stops at the most that they hold.
  std::uint16_t select_offset;
};

/// Empty if the attribute is not one of PortCounters, PortCountersExtended, PortRcvErrorDetails
/// and PortXmitDiscardDetails.
std::span<const CounterField> counter_fields(std::uint16_t attribute);

}  // namespace ibemu::wire
