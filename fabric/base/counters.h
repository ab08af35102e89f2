#pragma once

#include <cstdint>

#include "wire/drop_reason.h"
#include "wire/time.h"

namespace ibemu::fabric {

/// A port's totals since the fabric started. They never wrap, saturate or reset; the performance
/// management agent derives the specification's counters, which do, from these.
struct PortCounters {
  std::uint64_t xmit_packets = 0;  ///< On all VLs, VL15 included.
  std::uint64_t xmit_bytes = 0;    ///< From the LRH through the ICRC.
  std::uint64_t rcv_packets = 0;
  std::uint64_t rcv_bytes = 0;
  /// The share of the above that programs' QPs sent: all but the traffic of QP0 and QP1.
  std::uint64_t xmit_data_packets = 0;
  std::uint64_t rcv_data_packets = 0;
  std::uint64_t xmit_multicast_packets = 0;
  std::uint64_t rcv_multicast_packets = 0;
  std::uint64_t loopback_packets = 0;
  std::uint64_t credit_stalls = 0;  ///< How often a VL with a packet ready ran out of credit.
  Duration credit_wait{};           ///< How long those stalls have lasted, summed over the VLs.
  std::uint64_t link_downs = 0;
  DropCounters<> drops;
  /// The share of `drops` that was about to leave by this port, and had not just come in by it.
  DropCounters<> xmit_drops;
};

}  // namespace ibemu::fabric
