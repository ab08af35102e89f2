#include "switchd/why/inquest.h"

#include <fmt/core.h>

#include "link/clock.h"
#include "switchd/sites/polls.h"
#include "switchd/why/evidence.h"

namespace ibemu::switchd::why {
namespace {

constexpr std::size_t kMaxStalls = 65536;
/// They pile up while another site is silent.
constexpr std::size_t kMaxRipe = 65536;

bool is_unreliable(wire::Opcode opcode) {
  return opcode.is_defined() &&
         (opcode.service() == wire::Service::kUd || opcode.service() == wire::Service::kUc);
}

bool is_alike(const Clue& a, const Clue& b) {
  return a.flow == b.flow && a.where == b.where && a.reason == b.reason && a.sender == b.sender;
}

/// Such as "1 QP, 2 MRs". Empty if there are none.
std::string list_objects(const link::ProcessCounters& counters) {
  std::string list;
  for (std::size_t kind = 0; kind < link::kObjectNames.size(); ++kind) {
    const std::int32_t count = counters.objects[kind];
    if (count > 0)
      list += fmt::format("{}{} {}{}", list.empty() ? "" : ", ", count, link::kObjectNames[kind],
                          count == 1 ? "" : "s");
  }
  return list;
}

}  // namespace

// Taking notes.

void Inquest::on_drop(fabric::PortId where, DropReason reason, Bytes packet) {
  Drop drop{.clue = {.time = link::now(), .where = where, .reason = reason}};
  if (const auto headers = wire::RoutingHeaders::parse(packet)) {
    drop.headers = *headers;
    drop.opcode = headers->bth.opcode;
    drop.clue.flow = {headers->lrh.slid, headers->lrh.dlid, headers->bth.dest_qp};
    drop.clue.sender = wire::source_qp(*headers, packet).value_or(Qpn{});
  }
  if (!captures_.empty()) {
    drop.packet.assign(packet.begin(), packet.end());
  } else if (!drops_.empty() && drops_.back().headers && is_alike(drops_.back().clue, drop.clue)) {
    ++drops_.back().count;
    return;
  }
  drops_.push_back(std::move(drop));
}

void Inquest::on_entry(const Process& process, link::JournalEntry entry) {
  if (entry.ends.port > usable_ports(fabric_.topology().devices[process.adapter()])) return;
  Testimony testimony{std::move(entry), process.adapter(), process.program(), link::now()};
  testimony.kind == Incident::Kind::kDrop ? note_drop(std::move(testimony))
                                          : fresh_.push_back(std::move(testimony));
}

void Inquest::on_departure(const Process& process) {
  const std::string left =
      process.program()->is_checked ? list_objects(process.shared().counters) : "";
  if (!left.empty()) {
    on_entry(process, {{.kind = Incident::Kind::kMisuse},
                       "objects were never destroyed",
                       left + " outlived the device context"});
  }
  on_entry(process, {{.kind = Incident::Kind::kProgress}});
}

void Inquest::note_drop(Testimony testimony) {
  const Ends& ends = testimony.ends;
  if (ends.port == 0) return;
  const std::uint64_t count = testimony.packet.empty() ? testimony.count : 0;
  drops_.push_back({.clue = {.flow = {ends.peer_lid, ends.lid, ends.qp},
                             .time = testimony.heard,
                             .where = {testimony.adapter, ends.port},
                             .reason = testimony.reason,
                             .cause = std::move(testimony.cause),
                             .sender = ends.peer_qp},
                    .opcode = testimony.opcode,
                    .packet = std::move(testimony.packet),
                    .count = count});
}

// Conclusions.

bool Inquest::deliberate() {
  const bool has_news = !drops_.empty() || !fresh_.empty();
  for (Drop& drop : std::exchange(drops_, {})) {
    Clue& clue = drop.clue;
    if (drop.headers)
      clue.cause = explainer(now_).cause_of_drop(clue.where, clue.reason, *drop.headers);
    if (drop.count != 0) consider(drop);
    if (!drop.packet.empty()) capture(drop);
  }
  for (const Setback& setback : std::exchange(setbacks_, {}))
    record(explainer(now_).explain(setback));
  const bool concluded = try_to_conclude();
  if (ripe_.size() < kMaxRipe) std::ranges::move(fresh_, std::back_inserter(ripe_));
  fresh_.clear();
  return has_news || concluded;
}

/// Returns false if the other sites have yet to answer.
bool Inquest::try_to_conclude() {
  if (!inquiry_) {
    in_question_ = std::exchange(ripe_, {});
    const link::Json flows = polls_ != nullptr ? flows_in_question(in_question_) : link::Json{};
    if (!flows.empty()) inquiry_ = polls_->ask({{"evidence", flows}});
  }
  if (inquiry_) {
    if (!inquiry_->is_complete) return false;
    for (const link::Json& evidence : inquiry_->answers)
      admit_evidence(clues_, evidence, fabric_.topology(), now_);
    inquiry_.reset();
  }
  for (const Testimony& testimony : std::exchange(in_question_, {})) conclude(testimony);
  return true;
}

link::Json Inquest::evidence_on(const link::Json& flows) const {
  return gather_evidence(clues_, flows, link::now());
}

void Inquest::consider(const Drop& drop) {
  const Clue& clue = drop.clue;
  if (clue.flow.qp.is_management() || !is_unreliable(drop.opcode)) return clues_.add(clue);
  // A group's packets reach ports that have no use for them.
  const bool is_unwanted = clue.flow.to.is_multicast() && clue.reason == DropReason::kNoSuchQp;
  if (is_unwanted || Clue::role_of(clue.reason) == Clue::Role::kSymptom) return;
  Failure failure = explainer(now_).explain_loss(clue, drop.opcode);
  failure.count = drop.count;
  record(std::move(failure));
}

void Inquest::capture(const Drop& drop) {
  const std::string comment =
      fmt::format("{}: {}", name_of(drop.clue.reason), explainer(now_).text_of(drop.clue));
  captures_.on_drop(now_, drop.clue.where, drop.packet, comment);
}

void Inquest::conclude(const Testimony& testimony) {
  const std::pair key{testimony.program.get(), testimony.ends.qp};
  if (testimony.kind != Incident::Kind::kProgress) {
    if (testimony.kind == Incident::Kind::kStall && stalls_.size() < kMaxStalls)
      stalls_.insert_or_assign(key, testimony);
    record(explainer(std::max(now_, testimony.heard)).explain(testimony));
  } else if (key.second != Qpn{}) {
    stalls_.erase(key);
  } else {  // Of the whole process.
    stalls_.erase(stalls_.lower_bound(key), stalls_.upper_bound({key.first, Qpn{UINT32_MAX}}));
  }
}

void Inquest::record(Failure failure) {
  if (const Failure* news = history_.add(std::move(failure))) watchers_.announce(*news);
}

std::vector<Failure> Inquest::stuck(Instant now) const {
  std::vector<Failure> found = explainer(now).credit_stalls();
  for (const auto& [key, testimony] : stalls_) {
    if (found.size() >= History::kCapacity) break;
    found.push_back(explainer(now).explain(testimony));
  }
  return found;
}

}  // namespace ibemu::switchd::why
