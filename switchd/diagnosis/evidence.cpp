#include "switchd/diagnosis/evidence.h"

#include <nlohmann/json.hpp>

namespace ibemu::switchd::diagnosis {
namespace {

using ipc::Json;

Json encode(const Flow& flow) { return {flow.from.value, flow.to.value, flow.qp.value}; }
Flow decode_flow(const Json& flow) { return {Lid{flow.at(0)}, Lid{flow.at(1)}, Qpn{flow.at(2)}}; }

/// Sites do not share a clock, so a clue travels with its age.
Json encode(const DropRecord& clue, Instant now) {
  return {{"flow", encode(clue.flow)},
          {"age", std::chrono::duration_cast<std::chrono::microseconds>(now - clue.time).count()},
          {"where", {clue.where.device, clue.where.number}},
          {"reason", clue.reason},
          {"cause", clue.cause},
          {"sender", clue.sender.value}};
}

DropRecord decode_clue(const Json& clue, Instant now) {
  const std::chrono::microseconds age{std::clamp<std::int64_t>(clue.at("age"), 0, 1LL << 40)};
  return {.flow = decode_flow(clue.at("flow")),
          .time = now - age,
          .where = {clue.at("where").at(0), clue.at("where").at(1)},
          .reason = clue.at("reason"),
          .cause = clue.at("cause"),
          .sender = Qpn{clue.at("sender")}};
}

}  // namespace

Json flows_in_question(const std::vector<ProcessReport>& testimonies) {
  Json flows = Json::array();
  for (const ProcessReport& testimony : testimonies) {
    if (testimony.lead == Incident::Lead::kNone) continue;
    flows.push_back(encode(outward(testimony.ends)));
    flows.push_back(encode(homeward(testimony.ends)));
  }
  return flows;
}

Json gather_evidence(const DropLog& clues, const Json& flows, Instant now) {
  using enum DropRecord::Role;
  Json evidence = Json::array();
  for (const Json& flow : flows) {
    for (const DropRecord::Role role : {kLoss, kRefusal, kSymptom}) {
      if (const DropRecord* clue = clues.find(decode_flow(flow), role, {}))
        evidence.push_back(encode(*clue, now));
    }
  }
  return evidence;
}

void admit_evidence(DropLog& clues, const Json& evidence, const Topology& topology,
                    Instant now) try {
  for (const Json& entry : evidence) {
    DropRecord clue = decode_clue(entry, now);
    if (clue.where.device >= topology.devices.size()) continue;
    if (clues.find(clue.flow, DropRecord::role_of(clue.reason), clue.time) == nullptr)
      clues.add(std::move(clue));
  }
} catch (const Json::exception&) {
  return;
}

}  // namespace ibemu::switchd::diagnosis
