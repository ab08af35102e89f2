#include <filesystem>
#include <thread>

#include "cli/commands/commands.h"
#include "cli/doctor/program.h"
#include "cli/launch/child.h"
#include "cli/launch/failure_printer.h"
#include "cli/launch/membership.h"
#include "cli/launch/run_outcome.h"
#include "cli/render/output.h"

namespace ibemu::cli {
namespace {

using namespace std::chrono_literals;

/// Joins the fabric, starting it if need be. Another `run` may be starting it at the same moment,
/// or its last user just ending it, and either is soon over.
Membership join_or_start(const ipc::FabricDirectory& directory, const std::string& node) {
  const auto limit = std::chrono::steady_clock::now() + 10s;
  while (true) {
    try {
      return {directory, ipc::ControlClient{directory}, node};
    } catch (const os::Error& failure) {
      if (failure.code() != std::errc::no_such_device) throw;
    }
    try {
      return {directory, start_daemon(directory, {"--transient"}), node};
    } catch (const os::Error& failure) {
      if (failure.code() != std::errc::address_in_use) throw;
      if (std::chrono::steady_clock::now() > limit) {
        throw os::Error(ETIMEDOUT, "a daemon holds " + directory.lock() +
                                       " but does not answer; end it, or use another --fabric");
      }
    }
    std::this_thread::sleep_for(5ms);
  }
}

/// For a fabric that someone else is about to start.
Membership await_and_join(const ipc::FabricDirectory& directory, const std::string& node) {
  const auto limit = std::chrono::steady_clock::now() + 2min;
  while (true) {
    try {
      return {directory, ipc::ControlClient{directory}, node};
    } catch (const os::Error& failure) {
      // A daemon opens its socket to other users a moment after it has made it.
      const bool is_early = failure.code() == std::errc::no_such_device ||
                            failure.code() == std::errc::permission_denied;
      if (!is_early || std::chrono::steady_clock::now() > limit) throw;
    }
    std::this_thread::sleep_for(50ms);
  }
}

/// A fabric with no name. Its daemon removes the directory, unless it never starts or is killed.
class PrivateFabric {
 public:
  PrivateFabric() = default;
  PrivateFabric(const PrivateFabric&) = delete;
  ~PrivateFabric() {
    try {
      os::connect_to(directory_.socket());
    } catch (const std::exception&) {
      std::error_code ignored;
      std::filesystem::remove_all(directory_.path(), ignored);
    }
  }

  const ipc::FabricDirectory& directory() const { return directory_; }

 private:
  ipc::FabricDirectory directory_ = ipc::FabricDirectory::create_unique();
};

/// Nested runs inherit these.
std::map<std::string, std::string> run_variables(const ProgramOptions& program,
                                                 const std::string& run) {
  const std::string outer{ipc::environment(ipc::kRunVariable)};
  std::map<std::string, std::string> variables{
      {ipc::kRunVariable, outer.empty() ? run : outer + " " + run}};
  if (program.check) variables[ipc::kCheckVariable] = "1";
  if (program.quiet) variables[ipc::kQuietVariable] = "1";
  return variables;
}

/// Such a command finds no adapter, and nothing else would say why. It may only be a launcher of
/// programs that do, so it still runs.
void warn_if_out_of_reach(const std::string& command) {
  if (const auto finding = why_nothing_is_preloaded(command))
    complain("warning: " + finding->summary + "; 'ibemu doctor PROGRAM' says more");
}

/// Returns the command's wait status.
int run_as(Membership membership, ProgramOptions program, const std::vector<std::string>& command) {
  program.check |= ipc::is_switched_on(ipc::kCheckVariable);
  program.quiet |= ipc::is_switched_on(ipc::kQuietVariable);
  if (!program.quiet) warn_if_out_of_reach(command.front());
  FailurePrinter printer{membership.control(), program.quiet};
  RunOutcome outcome{membership.control(), program, printer.run()};
  auto variables = membership.variables(program);
  variables.merge(run_variables(program, printer.run()));
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), /*overwrite=*/1);

  const int wait_status = supervise(command, printer);
  try {
    outcome.gather();
    printer.settle_held_back(/*has_failed=*/wait_status != 0 || outcome.objection().has_value());
    membership.leave();
  } catch (const os::Error&) {
    complain("the fabric stopped before the command did");
  }
  printer.finish();
  outcome.deliver(command, wait_status);
  return wait_status;
}

int run_on_fabric(const FabricChoice& fabric, const ProgramOptions& program,
                  const std::vector<std::string>& command) {
  const std::string node = chosen_node(fabric, program);
  if (fabric.options.empty()) {
    return run_as(
        (program.wait ? await_and_join : join_or_start)(ipc::FabricDirectory{fabric.name}, node),
        program, command);
  }
  if (program.wait)
    throw os::Error(
        EINVAL, "--wait is for a fabric that someone else starts, so it takes no fabric option");
  std::vector<std::string> options = fabric.options;
  options.emplace_back("--transient");
  std::optional<PrivateFabric> unnamed;
  if (fabric.name.empty()) {
    unnamed.emplace();
    options.emplace_back("--remove-directory");
  }
  const auto directory = unnamed ? unnamed->directory() : ipc::FabricDirectory{fabric.name};
  return run_as({directory, start_daemon(directory, options), node}, program, command);
}

}  // namespace

int run(const FabricChoice& fabric, const ProgramOptions& program,
        const std::vector<std::string>& command) {
  if (command.empty()) {
    throw os::Error(EINVAL, "there is no command to run; try 'ibemu run -- ibv_devinfo'");
  }
  return end_like(run_on_fabric(fabric, program, command));
}

}  // namespace ibemu::cli
