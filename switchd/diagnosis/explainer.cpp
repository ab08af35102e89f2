#include "switchd/diagnosis/explainer.h"

#include <fmt/core.h>

#include "topology/load.h"
#include "topology/text.h"

namespace ibemu::switchd::diagnosis {
namespace {

using Role = DropRecord::Role;

Failure::Kind kind_of(Incident::Kind kind) {
  using enum Incident::Kind;
  if (kind == kCompletion) return Failure::Kind::kCompletion;
  if (kind == kEvent) return Failure::Kind::kEvent;
  if (kind == kFlush) return Failure::Kind::kFlush;
  if (kind == kRefusal) return Failure::Kind::kRefusal;
  return kind == kMisuse ? Failure::Kind::kMisuse : Failure::Kind::kStall;
}

/// For the drops that come with no words of their own.
std::string plain_cause(const DropRecord& clue) {
  const DropReason reason = clue.reason;
  if (reason == DropReason::kNoSuchQp)
    return fmt::format("QP {:#x} has been destroyed, or was never made", clue.flow.qp.value);
  if (reason == DropReason::kOutOfSequence) return "an earlier packet is missing";
  if (reason == DropReason::kDuplicate) return "it had come before";
  return reason == DropReason::kUnexpectedResponse ? "it answers nothing that was sent"
                                                   : "it is malformed";
}

std::string node_name(const Topology& topology, DeviceId adapter) {
  const NodeSpec* node = node_of(topology, adapter);
  return node != nullptr ? node->name : "";
}

}  // namespace

// The two ends.

Party Explainer::witness_of(const ProcessReport& testimony) const {
  const Ends& ends = testimony.ends;
  return {.node = node_name(fabric_.topology(), testimony.adapter),
          .port = ends.port != 0 ? name_of(fabric_.topology(), {testimony.adapter, ends.port}) : "",
          .lid = ends.lid,
          .qp = ends.qp,
          .program = testimony.program};
}

Party Explainer::party_at(PortId port) const {
  return {node_name(fabric_.topology(), port.device), name_of(fabric_.topology(), port),
          fabric_.attributes(port).lid};
}

Party Explainer::party_at(Lid lid, Qpn qp) const {
  const std::optional<PortId> port = adapters_.lid_owners().find(lid);
  if (!port) return {.lid = lid, .qp = qp};
  return {node_name(fabric_.topology(), port->device), name_of(fabric_.topology(), *port), lid, qp,
          adapters_.owner_of(lid, qp).program};
}

// Failures.

Failure Explainer::explain(const ProcessReport& testimony) const {
  Failure failure{.kind = kind_of(testimony.kind),
                  .local = witness_of(testimony),
                  .peer = party_at(testimony.ends.peer_lid, testimony.ends.peer_qp),
                  .what = testimony.what,
                  .cause = testimony.cause,
                  .count = testimony.count,
                  .is_intended = testimony.is_intended != 0};
  if (testimony.status != 0) failure.status = testimony.status;
  if (testimony.lead == Incident::Lead::kPeersRefusal) failure.cause = cause_of_refusal(testimony);
  if (testimony.lead == Incident::Lead::kSilence) explain_silence(testimony, failure);
  if (testimony.kind == Incident::Kind::kStall) {
    failure.what +=
        " has been stuck for " + duration_text(testimony.waited + (now_ - testimony.heard));
  }
  return failure;
}

Failure Explainer::explain_loss(const DropRecord& clue, wire::Opcode opcode) const {
  return {.kind = Failure::Kind::kDrop,
          .local = party_at(clue.flow.from, clue.sender),
          .peer = party_at(clue.flow.to, clue.flow.qp),
          .what = "an unreliable packet (" + wire::to_string(opcode) + ") was lost",
          .cause = "it was " + text_of(clue),
          // Protocols on datagrams send to peers that have just left, or are short of receives.
          .is_intended =
              clue.reason == DropReason::kNoSuchQp || clue.reason == DropReason::kNoReceiveWqe};
}

std::vector<Failure> Explainer::credit_stalls() const {
  std::vector<Failure> stalls;
  for (std::string& line : causes_.stalls()) {
    stalls.push_back({.kind = Failure::Kind::kCredit,
                      .what = "packets wait for credit",
                      .cause = std::move(line)});
  }
  return stalls;
}

// Drops.

std::string Explainer::text_of(const DropRecord& clue) const {
  const std::optional<PortId> sender = adapters_.lid_owners().find(clue.flow.from);
  const auto damage = clue.reason == DropReason::kBadIcrc && sender
                          ? causes_.of_damage(*sender, clue.flow.to)
                          : std::nullopt;
  return fmt::format("dropped at {} because {}{}", name_of(fabric_.topology(), clue.where),
                     clue.cause.empty() ? plain_cause(clue) : clue.cause,
                     damage ? "; " + *damage : "");
}

std::string Explainer::cause_of_drop(PortId where, DropReason reason,
                                     const wire::RoutingHeaders& packet) const {
  if (reason == DropReason::kReceiverPaused)
    return "the receiving process is not running, and its queue is full";
  if (reason == DropReason::kNoSuchQp && adapters_.find(where.device) != nullptr)
    return cause_of_missing_qp(where, packet);
  return causes_.of_drop(where, reason, packet);
}

std::string Explainer::cause_of_missing_qp(PortId where, const wire::RoutingHeaders& packet) const {
  if (packet.lrh.dlid.is_multicast()) return "no QP there is attached to the group";
  const Qpn qp = packet.bth.dest_qp;
  const std::shared_ptr<const Program>& program =
      adapters_.find(where.device)->owner_of(qp).program;
  if (!program) return fmt::format("no process there has QP {:#x}", qp.value);
  if (!program->fatal.empty()) return program->fatal;
  return fmt::format("the process that had QP {:#x} ({}) has exited or closed the device", qp.value,
                     name_of(*program));
}

// NAKs and silence.

std::string Explainer::cause_of_refusal(const ProcessReport& testimony) const {
  const DropRecord* clue = clues_.find(outward(testimony.ends), Role::kRefusal, {});
  return clue != nullptr ? "the peer refused it because " + clue->cause : "the peer refused it";
}

void Explainer::explain_silence(const ProcessReport& testimony, Failure& failure) const {
  // What would silence a connection all by itself comes before any drop, which may have been
  // chance.
  std::optional<std::string> cause = silence_by_waiting(testimony);
  if (!cause) cause = silence_by_drops(testimony);
  if (!cause) cause = silence_by_state(testimony);
  if (!cause) cause = silence_by_capture(testimony);
  if (!cause) {
    cause = silence_by_load(testimony);
    failure.is_intended = cause.has_value();
  }
  failure.cause = cause.value_or(
      "no acknowledgement came in time, though no packet is known to have been dropped");
}

std::optional<std::string> Explainer::silence_by_load(const ProcessReport& testimony) const {
  const auto is_busy = [&](Lid lid, Qpn qp) {
    const Process* process = adapters_.owner_of(lid, qp).process;
    return process != nullptr && (process->is_active(now_) || process->is_idle_despite_work(now_));
  };
  const Ends& ends = testimony.ends;
  if (testimony.kind != Incident::Kind::kStall ||
      !(is_busy(ends.lid, ends.qp) || is_busy(ends.peer_lid, ends.peer_qp))) {
    return std::nullopt;
  }
  return "no packet is known to have been dropped, and the processes are busy or short of CPU "
         "time; ibemu moves packets on the CPU, and so more slowly than an adapter";
}

std::optional<std::string> Explainer::silence_by_drops(const ProcessReport& testimony) const {
  // The daemon hears of things a little after they happen.
  constexpr Duration kSlack = std::chrono::milliseconds{10};
  const Instant since = testimony.heard - testimony.waited - kSlack;
  const Ends& ends = testimony.ends;
  const DropRecord* request = clues_.find(outward(ends), Role::kLoss, since);
  const DropRecord* answer = clues_.find(homeward(ends), Role::kLoss, since);
  const DropRecord* repeat = clues_.find(outward(ends), Role::kSymptom, since);
  if (repeat != nullptr && repeat->sender != ends.qp) {
    return fmt::format(
        "the peer QP is connected to QP {:#x} (its dest_qp_num), and sends its answers there",
        repeat->sender.value);
  }
  // Answers matter only if requests have been seen to arrive since the last one was lost.
  const bool requests_arrive =
      request == nullptr || (repeat != nullptr && repeat->time > request->time);
  if (answer != nullptr && requests_arrive) return "the peer's answers were " + text_of(*answer);
  if (request == nullptr) return std::nullopt;
  return (testimony.kind == Incident::Kind::kStall ? "its packets were " : "its retries were ") +
         text_of(*request);
}

std::optional<std::string> Explainer::silence_by_state(const ProcessReport& testimony) const {
  const Ends& ends = testimony.ends;
  if (ends.port == 0) return std::nullopt;
  const PortId here{testimony.adapter, ends.port};
  const std::optional<PortId> there = adapters_.lid_owners().find(ends.peer_lid);
  if (auto outage = causes_.of_outage(here)) return outage;
  if (auto stall = causes_.of_stall(here, ends.peer_lid, ends.sl)) return stall;
  if (!there) return std::nullopt;
  if (auto outage = causes_.of_outage(*there)) return outage;
  const auto stall = causes_.of_stall(*there, ends.lid, ends.sl);
  return stall ? std::optional{"the peer's answers are held up: " + *stall} : std::nullopt;
}

std::optional<std::string> Explainer::silence_by_capture(const ProcessReport& testimony) const {
  const bool was_held_up = capture_wait_.ended > testimony.heard - testimony.waited &&
                           capture_wait_.waited > testimony.waited / 4;
  if (!was_held_up) return std::nullopt;
  return "no acknowledgement came in time, since the fabric was waiting for a capture's slow "
         "reader";
}

std::optional<std::string> Explainer::silence_by_waiting(const ProcessReport& testimony) const {
  const Ends& ends = testimony.ends;
  const PortId here{testimony.adapter, ends.port};
  const std::optional<PortId> there = adapters_.lid_owners().find(ends.peer_lid);
  if (ends.port == 0 || !there) return std::nullopt;

  const Process* peer = adapters_.owner_of(ends.peer_lid, ends.peer_qp).process;
  if (testimony.kind == Incident::Kind::kStall && peer != nullptr && peer->is_stopped(now_) &&
      causes_.reaches(here, ends.peer_lid)) {
    return "the peer's process is not running; it may be stopped, or at a breakpoint";
  }
  // A way may have several delays.
  const Duration enough = testimony.waited / 4;
  auto delay = causes_.of_delay(here, ends.peer_lid, ends.sl, enough);
  if (!delay) delay = causes_.of_delay(*there, ends.lid, ends.sl, enough);
  return delay ? std::optional{"no acknowledgement came in time, since " + *delay} : std::nullopt;
}

}  // namespace ibemu::switchd::diagnosis
