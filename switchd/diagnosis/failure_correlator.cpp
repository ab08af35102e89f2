#include "switchd/diagnosis/failure_correlator.h"

#include <fmt/core.h>

#include "os/clock.h"
#include "switchd/diagnosis/evidence.h"
#include "switchd/sites/queries.h"

namespace ibemu::switchd::diagnosis {
namespace {

constexpr std::size_t kMaxStalls = 65536;
/// They pile up while another site is silent.
constexpr std::size_t kMaxRipe = 65536;

bool is_unreliable(wire::Opcode opcode) {
  return opcode.is_defined() &&
         (opcode.service() == wire::Service::kUd || opcode.service() == wire::Service::kUc);
}

}  // namespace

// Taking notes.

void FailureCorrelator::take_reports() {
  PendingReports::Batch batch = reports_.take();
  for (DroppedPacket& dropped : batch.drops) {
    Drop drop{.clue = {.time = dropped.time,
                       .where = dropped.where,
                       .reason = dropped.reason,
                       .sender = dropped.source_qp},
              .headers = dropped.headers,
              .packet = std::move(dropped.bytes),
              .count = dropped.count};
    if (const auto& headers = dropped.headers) {
      drop.opcode = headers->bth.opcode;
      drop.clue.flow = {headers->lrh.slid, headers->lrh.dlid, headers->bth.dest_qp};
    }
    drops_.push_back(std::move(drop));
  }
  for (ProcessReport& report : batch.from_processes) {
    report.kind == Incident::Kind::kDrop ? note_drop(std::move(report))
                                         : fresh_.push_back(std::move(report));
  }
  setbacks_ = std::move(batch.cm_errors);
}

void FailureCorrelator::note_drop(ProcessReport testimony) {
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

bool FailureCorrelator::deliberate() {
  take_reports();
  const bool has_news = !drops_.empty() || !fresh_.empty();
  for (Drop& drop : std::exchange(drops_, {})) {
    DropRecord& clue = drop.clue;
    if (drop.headers)
      clue.cause = explainer(now_).cause_of_drop(clue.where, clue.reason, *drop.headers);
    if (drop.count != 0) consider(drop);
    if (!drop.packet.empty()) capture(drop);
  }
  for (const CmError& setback : std::exchange(setbacks_, {}))
    record(explainer(now_).explain(setback));
  const bool concluded = try_to_conclude();
  if (ripe_.size() < kMaxRipe) std::ranges::move(fresh_, std::back_inserter(ripe_));
  fresh_.clear();
  return has_news || concluded;
}

/// Returns false if the other sites have yet to answer.
bool FailureCorrelator::try_to_conclude() {
  if (!inquiry_) {
    in_question_ = std::exchange(ripe_, {});
    const ipc::Json flows = queries_ != nullptr ? flows_in_question(in_question_) : ipc::Json{};
    if (!flows.empty()) inquiry_ = queries_->ask(sites::Topic::kEvidence, flows);
  }
  if (inquiry_) {
    if (!inquiry_->is_complete) return false;
    for (const ipc::Json& evidence : inquiry_->answers)
      admit_evidence(clues_, evidence, fabric_.topology(), now_);
    inquiry_.reset();
  }
  for (const ProcessReport& testimony : std::exchange(in_question_, {})) conclude(testimony);
  return true;
}

ipc::Json FailureCorrelator::evidence_on(const ipc::Json& flows) const {
  return gather_evidence(clues_, flows, os::now());
}

void FailureCorrelator::consider(const Drop& drop) {
  const DropRecord& clue = drop.clue;
  if (clue.flow.qp.is_management() || !is_unreliable(drop.opcode)) return clues_.add(clue);
  // A group's packets reach ports that have no use for them.
  const bool is_unwanted = clue.flow.to.is_multicast() && clue.reason == DropReason::kNoSuchQp;
  if (is_unwanted || DropRecord::role_of(clue.reason) == DropRecord::Role::kSymptom) return;
  Failure failure = explainer(now_).explain_loss(clue, drop.opcode);
  failure.count = drop.count;
  record(std::move(failure));
}

void FailureCorrelator::capture(const Drop& drop) {
  const std::string comment =
      fmt::format("{}: {}", name_of(drop.clue.reason), explainer(now_).text_of(drop.clue));
  captures_.on_drop(now_, drop.clue.where, drop.packet, comment);
}

void FailureCorrelator::conclude(const ProcessReport& testimony) {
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

void FailureCorrelator::record(Failure failure) {
  if (const Failure* news = history_.add(std::move(failure))) watchers_.announce(*news);
}

std::vector<Failure> FailureCorrelator::stuck(Instant now) const {
  std::vector<Failure> found = explainer(now).credit_stalls();
  for (const auto& [key, testimony] : stalls_) {
    if (found.size() >= History::kCapacity) break;
    found.push_back(explainer(now).explain(testimony));
  }
  return found;
}

}  // namespace ibemu::switchd::diagnosis
