#include "transport/scheduler.h"

#include <bit>

namespace ibemu::transport {
namespace {

/// Packets that a source may send before the next one has its turn.
constexpr std::size_t kQuantum = 16;

constexpr Scheduler::Role other(Scheduler::Role role) {
  using enum Scheduler::Role;
  return role == kResponder ? kRequester : kResponder;
}

/// Gives a source its turn. Returns the number of slots that it used.
std::size_t take_turn(PacketSource& source, Egress egress, Host& host) {
  std::size_t used = 0;
  for (; used < kQuantum && source.next_egress() == egress; ++used) {
    const MutableBytes slot = host.reserve(egress);
    if (slot.empty()) break;
    if (const std::size_t size = source.transmit(slot)) host.publish(egress, size);
  }
  return used;
}

}  // namespace

void Scheduler::wake(PacketSource& source, Role role) {
  const std::optional<Egress> egress = source.next_egress();
  if (!egress || source.is_linked()) return;
  queues_[index_of(*egress)].line(role).push_back(source);
  waiting_ |= 1U << index_of(*egress);
}

std::size_t Scheduler::run(Instant now, Host& host, std::size_t budget) {
  std::size_t total = 0;
  for (std::uint32_t left = waiting_; left != 0; left &= left - 1) {
    const unsigned index = std::countr_zero(left);
    const Egress egress{static_cast<std::uint8_t>(index / kMaxDataVls + 1),
                        Vl{static_cast<std::uint8_t>(index % kMaxDataVls)}};
    const std::size_t used = serve(egress, host, budget);
    if (used > 0) queues_[index].last_moved = now;
    if (queues_[index].empty()) waiting_ &= ~(1U << index);
    total += used;
  }
  return total;
}

std::size_t Scheduler::serve(Egress egress, Host& host, std::size_t budget) {
  Queue& queue = queues_[index_of(egress)];
  std::size_t used = 0;
  while (used < budget && !queue.empty() && !host.reserve(egress).empty()) {
    const Role role = queue.line(queue.turn).empty() ? other(queue.turn) : queue.turn;
    PacketSource& source = queue.line(role).front();
    used += take_turn(source, egress, host);
    source.unlink();
    wake(source, role);
    queue.turn = other(role);
  }
  return used;
}

}  // namespace ibemu::transport
