#include "cli/launch/run_report.h"

#include <sys/wait.h>

#include "ipc/control/messages/message.h"
#include "os/file_descriptor.h"

namespace ibemu::cli {
namespace {

using ipc::JsonValue;

constexpr std::uint64_t kReportVersion = 1;

JsonValue report_of(std::span<const std::string> command, int wait_status,
                    const RunFindings& findings) {
  JsonValue report = JsonValue::object();
  if (findings.failures) report.merge(encode(*findings.failures));
  if (findings.traffic) report.merge(encode(*findings.traffic));
  if (findings.faults) report.merge(encode(*findings.faults));
  if (findings.status) report.set("status", encode(*findings.status));

  JsonValue words = JsonValue::list();
  for (const std::string& word : command) words.append(JsonValue::string(word));
  report.set("command", std::move(words));
  report.set("version", JsonValue::whole_number(kReportVersion));
  report.set("exit_status",
             WIFEXITED(wait_status) ? JsonValue::integer(WEXITSTATUS(wait_status)) : JsonValue{});
  report.set("signal",
             WIFSIGNALED(wait_status) ? JsonValue::integer(WTERMSIG(wait_status)) : JsonValue{});
  return report;
}

}  // namespace

RunReport::RunReport(const std::string& path)
    : failure_("cannot write " + path), file_(std::fopen(path.c_str(), "we")) {
  os::checked(file_ ? 0 : -1, failure_.c_str());
}

void RunReport::write(std::span<const std::string> command, int wait_status,
                      const RunFindings& findings) {
  const std::string text =
      report_of(command, wait_status, findings).text(JsonValue::Style::kIndented);
  os::checked(std::fputs(text.c_str(), file_.get()), failure_.c_str());
  os::checked(std::fflush(file_.get()), failure_.c_str());
}

}  // namespace ibemu::cli
