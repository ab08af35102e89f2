#include "fabric/mgmt/traps.h"

namespace ibemu::fabric {
namespace {

// Hardware repeats a trap for ever. Ours give up, so that a subnet with no manager can be idle;
// the next manager begins with a sweep anyway.
constexpr Duration kRepeatAfter = std::chrono::milliseconds{250};
constexpr unsigned kTries = 16;

}  // namespace

void Traps::raise(Instant now, Port& end_port, wire::Notice notice) {
  if (!end_port.info.sm_lid.is_unicast()) return;
  const Key key{end_port.id, notice.trap};
  const auto action = [this, &end_port, key](Instant when) { send(when, end_port, key); };
  Pending& pending = pending_.try_emplace(key, timers_, action).first->second;

  // The ID's high half stays zero, which is no agent's.
  const wire::MadHeader header{.mad_class = wire::MadClass::kSubnet,
                               .method = wire::Method::kTrap,
                               .transaction = ++last_transaction_,
                               .attribute = wire::Notice::kAttribute};
  header.write(pending.mad);
  notice.producer = static_cast<wire::NodeType>(end_port.device.spec.kind);
  notice.issuer = end_port.info.lid;
  wire::pack(notice, wire::Smp::mutable_data(pending.mad));
  pending.tries_left = kTries;
  pending.timer.start(now);
}

void Traps::send(Instant now, Port& end_port, const Key& key) {
  Pending& pending = pending_.at(key);
  // A port that has lost power has forgotten its manager.
  if (!end_port.info.sm_lid.is_unicast()) return static_cast<void>(pending_.erase(key));
  qps_.send(now, end_port, {.lid = end_port.info.sm_lid, .sl = end_port.info.sm_sl}, pending.mad);
  if (--pending.tries_left > 0) {
    pending.timer.start(now + kRepeatAfter);
  } else {
    pending_.erase(key);
  }
}

bool Traps::repress(const Port& end_port, std::uint64_t transaction) {
  for (auto trap = pending_.lower_bound({end_port.id, {}});
       trap != pending_.end() && trap->first.first == end_port.id; ++trap) {
    if (wire::MadHeader::read(trap->second.mad).transaction == transaction) {
      pending_.erase(trap);
      return true;
    }
  }
  return false;
}

}  // namespace ibemu::fabric
