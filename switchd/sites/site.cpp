#include "switchd/sites/site.h"

#include "link/clock.h"
#include "switchd/sites/trunk_settings.h"

namespace ibemu::switchd::sites {

Site::Site(const fabric::Topology& topology, std::size_t index, fabric::Fabric& fabric,
           fabric::cm::RdmaCm& cm, Polls::Answerer answerer)
    : index_(index),
      fabric_(fabric),
      polls_(ends_, topology.site_plan.sites.at(index).name, std::move(answerer)),
      bulletins_(ends_, index, fabric, cm) {}

void Site::open_trunks(EventLoop& loop) {
  const std::string signature = signature_of(fabric_.topology());
  for (const fabric::TrunkSpec& trunk : fabric_.topology().site_plan.trunks) {
    for (std::size_t side = 0; side < trunk.ends.size(); ++side) {
      const fabric::PortId port = trunk.ends[side].port;
      if (fabric_.is_local(port.device))
        by_port_[port] = &ends_.emplace_back(loop, fabric_, signature, trunk, side,
                                             static_cast<Mailbox&>(*this));
    }
  }
}

bool Site::poll(Instant now) {
  bool worked = false;
  for (TrunkEnd& end : ends_) worked |= end.poll(now);
  return worked;
}

void Site::flush(Instant now) {
  for (TrunkEnd& end : ends_) end.flush(now);
}

Deadline Site::prepare_to_sleep(Instant now) {
  Deadline deadline = has_changed_ ? Deadline{next_bulletin_} : std::nullopt;
  if (!mail_.empty()) deadline = now;
  for (TrunkEnd& end : ends_) deadline = earliest(deadline, end.prepare_to_sleep(now));
  return deadline;
}

void Site::serve() {
  if (has_changed_) publish();
  for (auto& [end, letter] : std::exchange(mail_, {})) {
    if (const auto* message = std::get_if<link::Json>(&letter)) {
      read(*end, *message);
    } else if (std::get<bool>(letter)) {
      bulletins_.on_connected(*end);
    } else {
      polls_.on_lost(*end);
    }
  }
}

/// A bulletin costs as much as the site is large, and a sweep changes port after port. A small
/// site's is never held back, since a client may be about to look for the listener in it.
void Site::publish() {
  constexpr std::size_t kSmall = 64;
  constexpr Duration kRestPerNode = std::chrono::microseconds{50};
  const Instant now = link::now();
  if (now < next_bulletin_) return;
  has_changed_ = false;
  bulletins_.publish();
  const std::size_t nodes = fabric_.topology().nodes.size();
  if (nodes > kSmall) next_bulletin_ = now + kRestPerNode * nodes;
}

/// Other types are left for later releases.
void Site::read(TrunkEnd& from, const link::Json& message) try {
  const link::Json& type = message.at("type");
  if (type == "question") polls_.on_question(from, message);
  if (type == "answers") polls_.on_answers(from, message);
  if (type == "bulletin") bulletins_.on_bulletin(from, message);
} catch (const std::exception&) {
  from.count_malformed();
}

}  // namespace ibemu::switchd::sites
