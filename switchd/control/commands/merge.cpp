#include <fmt/core.h>

#include <ranges>

#include "switchd/control/commands/commands.h"
#include "switchd/daemon.h"
#include "switchd/sites/site.h"
#include "topology/text.h"

namespace ibemu::switchd::commands {
namespace {

using ipc::Json;

bool is_refusal(const Json& answer) { return answer.contains("error"); }

void throw_if_refusal(const Json& answer) {
  if (is_refusal(answer)) throw os::Error(answer.at("errno"), answer.at("error"));
}

/// In the topology's order of sites, so that all of them give the same reply.
Json concatenate(const Request& request, const Json& answers, const char* field) {
  Json all = Json::array();
  for (const SiteSpec& site : request.daemon().fabric().topology().site_plan.sites) {
    if (!answers.contains(site.name)) continue;
    throw_if_refusal(answers.at(site.name));
    for (Json item : answers.at(site.name).at(field)) {
      if (item.is_object()) item["site"] = site.name;
      all.push_back(std::move(item));
    }
  }
  return all;
}

Json with_all(const Request& request, const Json& own, const Json& answers,
              std::initializer_list<const char*> fields) {
  Json reply = accepted(own);
  for (const char* field : fields) reply[field] = concatenate(request, answers, field);
  reply["sites"] = Json::array();
  for (const SiteSpec& site : request.daemon().fabric().topology().site_plan.sites) {
    reply["sites"].push_back({{"name", site.name}, {"reachable", answers.contains(site.name)}});
  }
  return reply;
}

void sort_by_time(Json& list) {
  std::ranges::sort(list.get_ref<Json::array_t&>(), {}, [](const Json& entry) {
    return std::pair{entry.value("time", 0.0), entry.value("id", 0)};
  });
}

}  // namespace

Json accepted(Json answer) {
  throw_if_refusal(answer);
  return answer;
}

Json merge_status(const Request& request, const Json& own, const Json& answers) {
  Json reply =
      with_all(request, own, answers, {"nodes", "switches", "trunks", "listeners", "warnings"});
  const fabric::Fabric& fabric = request.daemon().fabric();
  const std::string& managers_site =
      fabric.site_of(fabric.victim_of({.kind = fabric::FaultKind::kSmStop}));
  if (answers.contains(managers_site))
    reply["fabric"]["sm"] = answers.at(managers_site).at("fabric").at("sm");
  return reply;
}

Json merge_traffic(const Request& /*request*/, const Json& /*own*/, const Json& answers) {
  Json reply;
  const auto add_up = [&](const char* counter, const char* by_site) {
    std::uint64_t total = 0;
    for (const auto& [site, answer] : answers.items())
      total += (reply[by_site][site] = accepted(answer).at(counter)).get<std::uint64_t>();
    reply[counter] = total;
  };
  add_up("data_packets", "by_site");
  add_up("payload_bytes", "payload_bytes_by_site");
  return reply;
}

Json merge_why(const Request& request, const Json& own, const Json& answers) {
  Json reply = with_all(request, own, answers, {"failures", "stuck"});
  sort_by_time(reply["failures"]);
  return reply;
}

Json merge_timeline(const Request& request, const Json& own, const Json& answers) {
  Json reply = with_all(request, own, answers, {"events"});
  sort_by_time(reply["events"]);
  return reply;
}

Json merge_ports(const Request& request, const Json& own, const Json& answers) {
  return with_all(request, own, answers, {"rows"});
}

Json merge_queue_pairs(const Request& request, const Json& own, const Json& answers) {
  return with_all(request, own, answers, {"processes"});
}

Json merge_credits(const Request& request, const Json& own, const Json& answers) {
  return with_all(request, own, answers, {"lanes"});
}

Json merge_forwarding_table(const Request& request, const Json& own, const Json& answers) {
  return with_all(request, own, answers, {"entries"});
}

Json merge_fault_list(const Request& request, const Json& own, const Json& answers) {
  return with_all(request, own, answers, {"faults"});
}

Json merge_fault_add(const Request& /*request*/, const Json& own, const Json& answers) {
  const std::string site = accepted(own).value("site", "");
  if (site.empty()) return own;
  if (answers.contains(site)) return accepted(answers.at(site));
  throw os::Error(EHOSTUNREACH,
                  "the target is at site " + site +
                      ", which cannot be reached; if it is only paused, it may yet add the fault");
}

Json merge_fault_remove(const Request& request, const Json& /*own*/, const Json& answers) {
  if (!std::ranges::all_of(answers.get_ref<const Json::object_t&>() | std::views::values,
                           is_refusal))
    return Json::object();
  const bool asked_all =
      answers.size() == request.daemon().fabric().topology().site_plan.sites.size();
  throw os::Error(
      asked_all ? EINVAL : EHOSTUNREACH,
      fmt::format("no site {}has a fault {}; see 'ibemu fault list'",
                  asked_all ? "" : "that can be reached ", quote(request.text("name"))));
}

Json merge_fault_clear(const Request& request, const Json& own, const Json& answers) {
  return with_all(request, own, answers, {});
}

}  // namespace ibemu::switchd::commands
