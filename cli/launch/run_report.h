#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "ipc/control/messages/failures.h"
#include "ipc/control/messages/faults.h"
#include "ipc/control/messages/status.h"

namespace ibemu::cli {

/// What the daemon has said about a run, once its command has ended. A part is missing if no option
/// needs it, or if the daemon has gone before it was asked.
struct RunFindings {
  std::optional<ipc::WhyReply> failures;
  std::optional<ipc::TrafficReply> traffic;  ///< Has only the totals, for the time of the run.
  std::optional<ipc::FaultListReply> faults;
  std::optional<ipc::StatusReply> status;
};

/// The JSON file of `run --report`, which docs/why.md describes. Failures are thrown. It is used on
/// the command's main thread.
class RunReport {
 public:
  /// Creates the file at once, so that a wrong path is known before the command has run.
  explicit RunReport(const std::string& path);

  void write(std::span<const std::string> command, int wait_status, const RunFindings& findings);

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::string failure_;  ///< Starts the message for any error on the file.
  std::unique_ptr<std::FILE, Close> file_;
};

}  // namespace ibemu::cli
