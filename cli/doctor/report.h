#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/doctor/finding.h"
#include "ipc/control/messages/json.h"

namespace ibemu::cli {

struct CheckResult {
  std::string check;  ///< Names the check, such as "rdma-core".
  Finding finding;

  static void fields(auto& self, auto& field) {
    field("check", self.check);
    field.include(self.finding);
  }
};

/// All that `ibemu doctor` has found.
struct DoctorReport {
  bool is_healthy = false;  ///< Is set unless some finding is a problem.
  std::vector<CheckResult> results;

  static void fields(auto& self, auto& field) {
    field("healthy", self.is_healthy);
    field("findings", self.results);
  }
};

/// Runs every check, each in a child process with a time limit. A check that crashes, throws or
/// hangs counts as a problem. `fabric` is a name or a path, as FabricDirectory takes it.
DoctorReport run_checks(const std::string& fabric, const std::optional<std::string>& program);

ipc::JsonValue json_of(const DoctorReport& report);

}  // namespace ibemu::cli
