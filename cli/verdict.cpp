#include "cli/verdict.h"

#include <sys/wait.h>

namespace ibemu::cli {

using link::Json;

Verdict::Verdict(link::ControlClient& control, const ProgramOptions& program, std::string run)
    : control_(control), program_(program), run_(std::move(run)) {
  if (program.report) {
    const std::string failure = "cannot write " + *program.report;
    report_.reset(std::fopen(program.report->c_str(), "we"));
    link::checked(report_ ? 0 : -1, failure.c_str());
  }
  if (is_wanted()) packets_before_ = data_packets();
}

bool Verdict::is_wanted() const {
  return program_.expect_traffic || program_.check || program_.report;
}

std::map<std::string, std::uint64_t> Verdict::data_packets() {
  const Json reply = control_.call("traffic");
  return reply.value("by_site", Json{{"", reply.at("data_packets")}});
}

/// Sites may have gone, or started again from zero.
std::uint64_t Verdict::new_data_packets() {
  std::uint64_t total = 0;
  for (const auto& [site, packets] : data_packets()) {
    const std::uint64_t before = packets_before_[site];
    total += packets >= before ? packets - before : packets;
  }
  return total;
}

void Verdict::gather() {
  if (!is_wanted()) return;
  if (program_.check || report_) findings_.update(control_.call("why", {{"run", run_}}));
  findings_["data_packets"] = new_data_packets();
  if (!report_) return;
  findings_.update(control_.call("fault_list"));
  findings_["status"] = control_.call("status");
}

void Verdict::deliver(const std::vector<std::string>& command, int wait_status) {
  if (report_) write_report(command, wait_status);
  if (wait_status != 0) return;
  if (program_.check && findings_.value("misuses", Json{}) != 0) {
    throw link::Error(EINVAL, findings_.contains("misuses")
                                  ? "the check has found misuse; see 'ibemu why'"
                                  : "the check could not be finished");
  }
  if (program_.expect_traffic && findings_.value("data_packets", Json(0)) == 0) {
    throw link::Error(ENODATA,
                      "no data packet crossed the fabric; put the two ends on different nodes, "
                      "and keep frameworks off shared memory and TCP with --force-verbs");
  }
}

void Verdict::write_report(const std::vector<std::string>& command, int wait_status) {
  findings_["version"] = 1;
  findings_["command"] = command;
  findings_["exit_status"] = WIFEXITED(wait_status) ? Json(WEXITSTATUS(wait_status)) : Json{};
  findings_["signal"] = WIFSIGNALED(wait_status) ? Json(WTERMSIG(wait_status)) : Json{};
  const std::string text = findings_.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  const std::string failure = "cannot write " + *program_.report;
  link::checked(std::fputs(text.c_str(), report_.get()), failure.c_str());
  link::checked(std::fflush(report_.get()), failure.c_str());
}

}  // namespace ibemu::cli
