#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/isolation.h"
#include "cli/render/output.h"
#include "cli/render/table.h"
#include "ipc/control/control.h"

namespace ibemu::cli {
namespace {

using namespace std::chrono_literals;
using ipc::Json;

/// Far more than any check needs, even on a busy machine.
constexpr auto kPatience = 20s;

Json to_json(const Finding& finding) {
  constexpr std::array kLevels{"ok", "note", "problem"};
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"level", kLevels.at(static_cast<std::size_t>(finding.level))},
          {"cause", or_null(finding.cause)},
          {"summary", finding.summary},
          {"advice", or_null(finding.advice)}};
}

Finding unfinished(const std::exception& failure) {
  return Finding::problem("unfinished", std::string{"the check failed: "} + failure.what(), "");
}

/// A library may crash as it loads, and a socket or a file system may never answer.
Json check_apart(const std::function<Finding()>& check) {
  const auto work = [&](int output) {
    Finding finding;
    try {
      finding = check();
    } catch (const std::exception& failure) {
      finding = unfinished(failure);
    }
    dprintf(output, "%s", ipc::line_of(to_json(finding)).c_str());
  };
  try {
    const std::string line = run_apart(work, kPatience);
    if (line.empty()) throw os::Error(ECHILD, "it exited with no answer");
    return Json::parse(line);
  } catch (const std::exception& failure) {
    return to_json(unfinished(failure));
  }
}

void print_findings(const Json& findings) {
  Table table{.columns = {{"CHECK"}, {"RESULT"}, {"FINDING", Column::Kind::kProse}}};
  for (const Json& finding : findings) {
    table.rows.push_back({finding.at("check"), finding.at("level"), finding.at("summary")});
    if (!finding.at("advice").is_null()) table.rows.push_back({"", "", finding.at("advice")});
  }
  print_table(std::move(table));
}

}  // namespace

int doctor(const FabricChoice& fabric, const std::optional<std::string>& program, bool json) {
  Json findings = Json::array();
  const auto add = [&](const char* name, const std::function<Finding()>& check) {
    findings.emplace_back(check_apart(check))["check"] = name;
  };
  add("installation", check_installation);
  add("kernel", check_kernel);
  if (program) add("program", [&] { return check_program(*program); });
  add("rdma-core", [&] { return check_rdma_core(program); });
  add("fabric", [&] { return check_fabric(fabric.name); });
  add("environment", check_environment);
  add("io_uring", check_io_uring);
  add("dpdk", check_dpdk);

  const bool healthy = std::ranges::none_of(
      findings, [](const Json& finding) { return finding.at("level") == "problem"; });
  json ? print_json({{"healthy", healthy}, {"findings", findings}}) : print_findings(findings);
  return healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace ibemu::cli
