#pragma once

#include <cstdio>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "ipc/control/control.h"

namespace ibemu::cli {

/// What `run` finds out about its command, for --check, --expect-traffic and --report.
class RunOutcome {
 public:
  /// Opens the report's file, so that a wrong path is known before the command has run.
  RunOutcome(ipc::ControlClient& control, const ProgramOptions& program, std::string run);

  /// Asks the daemon, after the command has ended. Throws if it has gone.
  void gather();
  /// Why a command that has succeeded should fail all the same, if it should.
  std::optional<std::string> objection() const;
  /// Writes the report. If the command has succeeded, throws the objection, or else says how much
  /// of the expected traffic there was.
  void deliver(const std::vector<std::string>& command, int wait_status);

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  bool is_wanted() const;
  std::uint64_t count(const char* name) const { return findings_.value(name, std::uint64_t{0}); }
  void write_report(const std::vector<std::string>& command, int wait_status);

  ipc::ControlClient& control_;
  const ProgramOptions& program_;
  std::string run_;
  std::unique_ptr<std::FILE, Close> report_;
  ipc::Json traffic_before_;
  ipc::Json findings_ = ipc::Json::object();
};

}  // namespace ibemu::cli
