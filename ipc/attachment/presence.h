#pragma once

#include <sched.h>

#include "ipc/rings/ring.h"
#include "ipc/rings/wakeup.h"

namespace ibemu::ipc {

/// How long a packet may wait for a program that is likely to poll for it.
inline constexpr Duration kPollerGrace = std::chrono::microseconds{50};

/// Whether the packet completes nothing at its target, which so has no cause to poll for it.
constexpr bool is_one_sided(wire::Opcode opcode) {
  const wire::Message message = opcode.message();
  return message == wire::Message::kRead || message == wire::Message::kAtomic ||
         (message == wire::Message::kWrite && !opcode.has(wire::kHasImmediate));
}

/// The same, for a packet that the caller has built.
inline bool is_one_sided(Bytes packet) {
  const bool has_grh =
      wire::Lrh::read(packet.first<wire::Lrh::kSize>()).next_header == wire::Lrh::NextHeader::kGrh;
  return is_one_sided(wire::Opcode{packet[wire::Lrh::kSize + (has_grh ? wire::Grh::kSize : 0)]});
}

/// Whether a thread that has been given work may be waiting for the caller's core. Linux tends to
/// queue a thread on the core of its waker.
inline bool is_queued_behind_caller(bool just_woken,
                                    const std::atomic<std::int32_t>& its_last_cpu) {
  return just_woken || its_last_cpu.load(std::memory_order_relaxed) == sched_getcpu();
}

/// What a process's threads are doing, by which a sender decides whom to wake for a packet.
///
/// It has a page of its own, since the daemon and the far ends of lanes all share it.
struct Presence {
  /// Whether packets must wake the progress thread now, instead of after kPollerGrace.
  bool is_urgent(bool one_sided) const {
    return is_armed.load(std::memory_order_relaxed) != 0 ||
           (one_sided && is_polling.load(std::memory_order_relaxed) == 0);
  }

  /// A thread that sleeps inside ibv_poll_cq. It is woken first, by SleepFlag::wake().
  SleepFlag poller_asleep;
  /// The progress thread. It is woken through a socket, if there was no poller to wake.
  SleepFlag thread_asleep;
  /// How often that has been raised. A neighbour may be killed at any point, so it leaves the flag
  /// up, and knocks once for each time.
  std::atomic<std::uint32_t> thread_sleeps;
  /// That thread will soon wake by itself, so a sender need not come back to see to it.
  std::atomic<std::uint32_t> thread_naps;
  /// The program waits for a completion event.
  std::atomic<std::uint32_t> is_armed;
  /// Where the progress thread has last run.
  std::atomic<std::int32_t> thread_cpu;

  /// The last poll of a CQ found nothing, so another is on its way. It changes with every message,
  /// and most senders can leave its cache line alone.
  alignas(kFalseSharingRange) std::atomic<std::uint32_t> is_polling;
};

}  // namespace ibemu::ipc
