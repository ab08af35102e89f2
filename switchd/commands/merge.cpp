#include <fmt/core.h>

#include "fabric/topology/text.h"
#include "switchd/commands/commands.h"
#include "switchd/daemon.h"
#include "switchd/sites/site.h"

namespace ibemu::switchd::commands {
namespace {

using link::Json;

bool is_refusal(const Json& answer) { return answer.contains("error"); }

/// Throws if it is a refusal.
const Json& accepted(const Json& answer) {
  if (is_refusal(answer)) throw link::Error(answer.at("errno"), answer.at("error"));
  return answer;
}

/// In the topology's order of sites, so that all of them give the same reply.
Json concatenate(const Request& request, const Json& answers, const char* field) {
  Json all = Json::array();
  for (const fabric::SiteSpec& site : request.daemon().fabric().topology().site_plan.sites) {
    if (!answers.contains(site.name)) continue;
    for (Json item : accepted(answers.at(site.name)).at(field)) {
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
  for (const fabric::SiteSpec& site : request.daemon().fabric().topology().site_plan.sites) {
    reply["sites"].push_back({{"name", site.name}, {"reachable", answers.contains(site.name)}});
  }
  return reply;
}

}  // namespace

Json merge_status(const Request& request, const Json& own, const Json& answers) {
  return with_all(request, own, answers, {"nodes", "switches", "trunks", "listeners", "warnings"});
}

Json merge_traffic(const Request& /*request*/, const Json& /*own*/, const Json& answers) {
  std::uint64_t packets = 0;
  for (const Json& answer : answers)
    packets += accepted(answer).at("data_packets").get<std::uint64_t>();
  return {{"data_packets", packets}};
}

Json merge_why(const Request& request, const Json& own, const Json& answers) {
  Json reply = with_all(request, own, answers, {"failures", "stuck"});
  std::ranges::stable_sort(reply["failures"].get_ref<Json::array_t&>(), {},
                           [](const Json& failure) { return failure.value("time", 0.0); });
  return reply;
}

Json merge_fault_list(const Request& request, const Json& own, const Json& answers) {
  return with_all(request, own, answers, {"faults"});
}

Json merge_fault_add(const Request& /*request*/, const Json& own, const Json& answers) {
  const std::string site = accepted(own).value("site", "");
  if (site.empty()) return own;
  if (answers.contains(site)) return accepted(answers.at(site));
  throw link::Error(EHOSTUNREACH, "the target is at site " + site + ", which cannot be reached");
}

Json merge_fault_remove(const Request& request, const Json& /*own*/, const Json& answers) {
  if (std::all_of(answers.begin(), answers.end(), is_refusal)) {
    throw link::Error(EINVAL, fmt::format("unknown fault {}; see 'ibemu fault list'",
                                          fabric::quote(request.text("name"))));
  }
  return Json::object();
}

Json merge_fault_clear(const Request& request, const Json& own, const Json& answers) {
  return with_all(request, own, answers, {});
}

}  // namespace ibemu::switchd::commands
