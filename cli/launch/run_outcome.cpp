#include "cli/launch/run_outcome.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <array>

#include "cli/render/output.h"

namespace ibemu::cli {
namespace {

using ipc::Json;

constexpr const char* kTrafficAdvice =
    "put the two ends on different nodes, and keep frameworks off shared memory and TCP with "
    "--force-verbs";

/// The fields of one counter in the reply to "traffic".
struct Counter {
  const char* total;
  const char* by_site;
};
constexpr std::array<Counter, 2> kCounters{
    {{"data_packets", "by_site"}, {"payload_bytes", "payload_bytes_by_site"}}};

std::map<std::string, std::uint64_t> by_site(const Counter& counter, const Json& traffic) {
  return traffic.value(counter.by_site, Json{{"", traffic.at(counter.total)}});
}

/// Sites may have gone, or started again from zero.
std::uint64_t rise_of(const Counter& counter, const Json& before, const Json& after) {
  std::map<std::string, std::uint64_t> earlier = by_site(counter, before);
  std::uint64_t total = 0;
  for (const auto& [site, count] : by_site(counter, after))
    total += count >= earlier[site] ? count - earlier[site] : count;
  return total;
}

std::string describe_traffic(std::uint64_t bytes) {
  return fmt::format("{} byte{} crossed the fabric", bytes, bytes == 1 ? "" : "s");
}

}  // namespace

RunOutcome::RunOutcome(ipc::ControlClient& control, const ProgramOptions& program, std::string run)
    : control_(control), program_(program), run_(std::move(run)) {
  if (program.report) {
    const std::string failure = "cannot write " + *program.report;
    report_.reset(std::fopen(program.report->c_str(), "we"));
    os::checked(report_ ? 0 : -1, failure.c_str());
  }
  if (is_wanted()) traffic_before_ = control_.call("traffic");
}

bool RunOutcome::is_wanted() const {
  return program_.expect_traffic || program_.check || program_.report;
}

void RunOutcome::gather() {
  if (!is_wanted()) return;
  if (program_.check || report_) findings_.update(control_.call("why", {{"run", run_}}));
  const Json traffic = control_.call("traffic");
  for (const Counter& counter : kCounters)
    findings_[counter.total] = rise_of(counter, traffic_before_, traffic);
  if (!report_) return;
  findings_.update(control_.call("fault_list"));
  findings_["status"] = control_.call("status");
}

std::optional<std::string> RunOutcome::objection() const {
  if (program_.check && !findings_.contains("misuses")) return "the check could not be finished";
  if (program_.check && count("misuses") != 0) return "the check has found misuse; see 'ibemu why'";
  if (!program_.expect_traffic) return std::nullopt;
  if (!findings_.contains("payload_bytes")) return "the traffic could not be counted";

  const std::uint64_t bytes = count("payload_bytes");
  if (bytes < program_.expected_bytes.value_or(0)) {
    return fmt::format("{}, of at least {} expected; {}", describe_traffic(bytes),
                       *program_.expected_bytes, kTrafficAdvice);
  }
  if (!program_.expected_bytes && count("data_packets") == 0)
    return fmt::format("no data packet crossed the fabric, so 0 bytes did; {}", kTrafficAdvice);
  return std::nullopt;
}

void RunOutcome::deliver(const std::vector<std::string>& command, int wait_status) {
  if (report_) write_report(command, wait_status);
  if (wait_status != 0) return;
  if (const auto reason = objection()) throw os::Error(EINVAL, *reason);
  if (program_.expect_traffic && !program_.quiet)
    complain(describe_traffic(count("payload_bytes")));
}

void RunOutcome::write_report(const std::vector<std::string>& command, int wait_status) {
  findings_["version"] = 1;
  findings_["command"] = command;
  findings_["exit_status"] = WIFEXITED(wait_status) ? Json(WEXITSTATUS(wait_status)) : Json{};
  findings_["signal"] = WIFSIGNALED(wait_status) ? Json(WTERMSIG(wait_status)) : Json{};
  const std::string text = findings_.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  const std::string failure = "cannot write " + *program_.report;
  os::checked(std::fputs(text.c_str(), report_.get()), failure.c_str());
  os::checked(std::fflush(report_.get()), failure.c_str());
}

}  // namespace ibemu::cli
