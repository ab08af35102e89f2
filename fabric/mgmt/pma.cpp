#include "fabric/mgmt/pma.h"

namespace ibemu::fabric {
namespace {

using wire::MadStatus;
using wire::Method;
using wire::PerformanceCounters;

/// The bits are AllPortSelect, the extended counters, PortXmitWait and QP1Dropped.
constexpr std::uint16_t kCapabilities = 1U << 8 | 1U << 9 | 1U << 12 | 1U << 15;

/// PortXmitWait counts in this unit, which is a symbol time at SDR.
constexpr Duration kTick{4};

PerformanceCounters derive(const PortCounters& totals) {
  using enum wire::PortCounter;
  using Reason = DropReason;
  const auto& leaving = totals.xmit_drops;
  const auto arriving = [&](Reason reason) { return totals.drops[reason] - leaving[reason]; };

  PerformanceCounters counters;
  counters[kXmitData] = totals.xmit_bytes / 4;
  counters[kRcvData] = totals.rcv_bytes / 4;
  counters[kXmitPackets] = totals.xmit_packets;
  counters[kRcvPackets] = totals.rcv_packets;
  counters[kMulticastXmitPackets] = totals.xmit_multicast_packets;
  counters[kMulticastRcvPackets] = totals.rcv_multicast_packets;
  counters[kUnicastXmitPackets] = totals.xmit_packets - totals.xmit_multicast_packets;
  counters[kUnicastRcvPackets] = totals.rcv_packets - totals.rcv_multicast_packets;
  counters[kXmitWait] = totals.credit_wait / kTick;
  counters[kLinkDowned] = totals.link_downs;

  counters[kInactiveDiscards] = leaving[Reason::kPortNotActive];
  counters[kNeighborMtuDiscards] = leaving[Reason::kOverMtu];
  counters[kLifetimeDiscards] = leaving[Reason::kLifetimeExpired];
  counters[kXmitDiscards] =
      counters[kInactiveDiscards] + counters[kNeighborMtuDiscards] + counters[kLifetimeDiscards];
  counters[kXmitConstraintErrors] = leaving[Reason::kPartitionEnforced];
  counters[kRcvConstraintErrors] = arriving(Reason::kPartitionEnforced);

  counters[kLocalPhysicalErrors] = arriving(Reason::kBadIcrc) + arriving(Reason::kBadVcrc);
  counters[kMalformedPackets] = arriving(Reason::kBadLength) + arriving(Reason::kBadHeader) +
                                arriving(Reason::kBadVl) + arriving(Reason::kWrongDlid);
  counters[kRcvErrors] = counters[kLocalPhysicalErrors] + counters[kMalformedPackets];
  counters[kDlidMappingErrors] = arriving(Reason::kNoRoute);
  counters[kVlMappingErrors] = leaving[Reason::kBadVl];
  counters[kRcvSwitchRelayErrors] = counters[kDlidMappingErrors] + counters[kVlMappingErrors];
  counters[kVl15Dropped] = totals.drops[Reason::kVl15Overflow];
  counters[kQp1Dropped] = totals.drops[Reason::kMadOverflow];
  return counters;
}

/// Returns the ports that PortSelect names, or none if the device has no such port.
std::span<Port> selected_ports(Port& arrival, std::uint8_t number) {
  Device& device = arrival.device;
  if (number == wire::kAllPorts) return device.ports;
  Port* port = number == 0 ? &arrival.end_port() : device.port(number);
  return {port, port != nullptr ? 1U : 0U};
}

}  // namespace

bool Pma::handle(Instant now, const ReceivedMad& received) {
  const wire::MadHeader header = received.header();
  if (header.mad_class != wire::MadClass::kPerformance ||
      (header.method != Method::kGet && header.method != Method::kSet)) {
    return false;
  }
  wire::Mad answer = received.mad;
  const MadStatus status =
      access(*received.arrival, header, std::span{answer}.subspan(wire::kPerformanceDataOffset));
  qps_.reply(now, received, status, answer);
  return true;
}

MadStatus Pma::access(Port& arrival, const wire::MadHeader& header, MutableBytes data) {
  if (header.class_version != 1) return MadStatus::kBadVersion;
  if (header.attribute == wire::ClassPortInfo::kAttribute && header.method == Method::kGet) {
    std::ranges::fill(data, 0);
    wire::pack(wire::ClassPortInfo{.capabilities = kCapabilities}, data);
    return MadStatus::kOk;
  }
  const auto fields = wire::counter_fields(header.attribute);
  if (fields.empty()) return MadStatus::kUnsupportedAttribute;
  const std::span<Port> ports = selected_ports(arrival, data[wire::kPortSelectOffset]);
  if (ports.empty()) return MadStatus::kInvalidValue;

  PerformanceCounters sum;
  for (const Port& port : ports) {
    const PerformanceCounters counters = read(port);
    for (const wire::CounterField& field : fields) {
      const bool clears =
          header.method == Method::kSet && wire::load_bits(data, field.select_offset, 1) != 0;
      (clears ? cleared_at_[port.id] : sum)[field.counter] += counters[field.counter];
    }
  }
  constexpr std::size_t kSelectorsSize = 4;
  std::ranges::fill(data.subspan(kSelectorsSize), 0);
  for (const wire::CounterField& field : fields) {
    const std::uint64_t most = ~std::uint64_t{0} >> (64 - field.bits);
    wire::store_bits(data, field.offset, field.bits, std::min(sum[field.counter], most));
  }
  return MadStatus::kOk;
}

void Pma::clear(const Port& port) { cleared_at_[port.id] = derive(plane_.counters(port)); }

PerformanceCounters Pma::read(const Port& port) const {
  PerformanceCounters counters = derive(plane_.counters(port));
  if (const auto cleared = cleared_at_.find(port.id); cleared != cleared_at_.end()) {
    std::ranges::transform(counters.values, cleared->second.values, counters.values.begin(),
                           std::minus{});
  }
  return counters;
}

}  // namespace ibemu::fabric
