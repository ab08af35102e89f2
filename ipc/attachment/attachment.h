// The memory that the daemon shares with one process for one adapter. It starts as all zeros.
#pragma once

#include <bit>

#include "ipc/attachment/node_faults.h"
#include "ipc/attachment/object_kind.h"
#include "ipc/attachment/owed_ack_table.h"
#include "ipc/attachment/qp_table.h"
#include "ipc/rings/published.h"
#include "ipc/rings/ring.h"
#include "ipc/rings/wakeup.h"
#include "wire/drop_reason.h"
#include "wire/port.h"

namespace ibemu::ipc {

/// Changes whenever the layout below does. A daemon refuses a process that has another.
inline constexpr unsigned kAttachmentVersion = 6;

/// The descriptors that the reply to "attach" carries, in order.
enum AttachmentDescriptor : std::uint8_t {
  kAttachmentMemory,
  kPresenceMemory,
  kDoorbell,
  kKnocker,  ///< A doorbell that the far ends of lanes can ring, but not answer.
  kOffers,   ///< Of lanes.
  kAttachmentDescriptors,
};

/// The most ports of an adapter that programs can use.
inline constexpr std::size_t kMaxPorts = 2;

/// A channel is one VL of one port, and has a ring each way.
inline constexpr std::size_t kChannelCount = kMaxPorts * kMaxDataVls;
constexpr std::size_t channel_of(std::uint8_t port, Vl vl) {
  return (port - 1) * kMaxDataVls + vl.value;
}
constexpr std::uint8_t port_of_channel(std::size_t channel) {
  return static_cast<std::uint8_t>(channel / kMaxDataVls + 1);
}
constexpr Vl vl_of_channel(std::size_t channel) {
  return Vl{static_cast<std::uint8_t>(channel % kMaxDataVls)};
}

/// Visits the channels whose bits are set, and ignores any other bit.
template <typename Visit>
void for_each_channel(std::uint32_t bits, Visit visit) {
  for (bits &= (1U << kChannelCount) - 1; bits != 0; bits &= bits - 1) {
    visit(static_cast<std::size_t>(std::countr_zero(bits)));
  }
}

/// The rings of one direction.
struct Rings {
  /// A bit for each channel, set before its first packet. Readers leave the others' pages alone.
  alignas(kFalseSharingRange) std::atomic<std::uint32_t> in_use;
  std::array<Ring, kChannelCount> channels;
};

struct PortStatus {
  PortAttributes attributes;
  /// How often the port has left Active, so that a slow reader misses no outage.
  std::uint32_t outages = 0;
};

/// The process's totals. The daemon can read them after it has died.
struct ProcessCounters {
  struct Port {
    DropCounters<std::atomic<std::uint64_t>> drops;
  };
  /// The process rings the doorbell after kBadPKey and kBadQKey, which PortInfo counts too.
  std::array<Port, kMaxPorts> ports;
  /// The payload that its QPs have accepted from other ports.
  std::atomic<std::uint64_t> payload_bytes;
  std::atomic<std::uint32_t> queue_pairs;
  std::array<std::atomic<std::int32_t>, kObjectNames.size()> objects;
  /// For each slot of NodeFaults. The daemon takes the counts away.
  std::array<std::atomic<std::uint64_t>, NodeFaults::kSlots> faults_fired;
};

/// How far a process has come with the packets that it has taken from its rings. In each of these,
/// the time zero stands for nothing.
struct ProcessActivity {
  /// When it last took in or sent a packet.
  std::atomic<Instant> last_active;
  /// When it took the packets in that it is working on.
  std::atomic<Instant> receiving_since;
  /// For each channel, since when a responder has been waiting for its turn to send.
  std::array<std::atomic<Instant>, kChannelCount> answers_wait_since;
  /// Its adapter has failed, so it will neither take packets nor answer them.
  std::atomic<std::uint32_t> has_failed;
};

struct Attachment {
  /// The daemon rings the doorbell after it has changed one of these.
  std::array<Published<PortStatus>, kMaxPorts> ports;
  Published<NodeFaults> faults;
  /// A capture wants the packets that the process drops.
  std::atomic<std::uint32_t> is_captured;
  alignas(kFalseSharingRange) ProcessCounters counters;
  ProcessActivity activity;

  /// Woken by the doorbell, after a packet or when a full ring has room.
  alignas(kFalseSharingRange) SleepFlag daemon_asleep;
  /// Where the daemon has last run.
  std::atomic<std::int32_t> daemon_cpu;

  Rings to_fabric;
  Rings to_process;
  Ring journal;
  QpTable queue_pairs;
  OwedAckTable owed_acks;
};

}  // namespace ibemu::ipc
