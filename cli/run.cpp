#include <filesystem>
#include <thread>

#include "cli/child.h"
#include "cli/commands.h"
#include "cli/membership.h"
#include "cli/output.h"

namespace ibemu::cli {
namespace {

using namespace std::chrono_literals;

/// Joins the fabric, starting it if need be. Another `run` may be starting it at the same moment,
/// or its last user just ending it, and either is soon over.
Membership join_or_start(const link::FabricDirectory& directory, const std::string& node) {
  const auto limit = std::chrono::steady_clock::now() + 10s;
  while (true) {
    try {
      return {directory, link::ControlClient{directory}, node};
    } catch (const link::Error& failure) {
      if (failure.code() != std::errc::no_such_device) throw;
    }
    try {
      return {directory, start_daemon(directory, {"--transient"}), node};
    } catch (const link::Error& failure) {
      if (failure.code() != std::errc::address_in_use) throw;
      if (std::chrono::steady_clock::now() > limit) {
        throw link::Error(ETIMEDOUT, "a daemon holds " + directory.lock() +
                                         " but does not answer; end it, or use another --fabric");
      }
    }
    std::this_thread::sleep_for(5ms);
  }
}

/// A fabric with no name. Its daemon removes the directory, unless it never starts or is killed.
class PrivateFabric {
 public:
  PrivateFabric() = default;
  PrivateFabric(const PrivateFabric&) = delete;
  ~PrivateFabric() {
    try {
      link::connect_to(directory_.socket());
    } catch (const std::exception&) {
      std::error_code ignored;
      std::filesystem::remove_all(directory_.path(), ignored);
    }
  }

  const link::FabricDirectory& directory() const { return directory_; }

 private:
  link::FabricDirectory directory_ = link::FabricDirectory::create_unique();
};

/// Returns the command's wait status.
int run_as(Membership membership, const ProgramOptions& program,
           const std::vector<std::string>& command) {
  for (const auto& [name, value] : membership.variables(program)) {
    setenv(name.c_str(), value.c_str(), /*overwrite=*/1);
  }
  const std::uint64_t packets_before = program.expect_traffic ? membership.data_packets() : 0;
  const int wait_status = supervise(command);
  bool lacks_traffic = program.expect_traffic;
  try {
    lacks_traffic = lacks_traffic && membership.data_packets() == packets_before;
    membership.leave();
  } catch (const link::Error&) {
    complain("the fabric stopped before the command did");
  }
  if (wait_status == 0 && lacks_traffic) {
    throw link::Error(ENODATA,
                      "no data packet crossed the fabric; put the two ends on different nodes, "
                      "and keep frameworks off shared memory and TCP with --force-verbs");
  }
  return wait_status;
}

int run_on_fabric(const FabricChoice& fabric, const ProgramOptions& program,
                  const std::vector<std::string>& command) {
  const std::string node = chosen_node(fabric, program);
  if (fabric.options.empty()) {
    return run_as(join_or_start(link::FabricDirectory{fabric.name}, node), program, command);
  }
  std::vector<std::string> options = fabric.options;
  options.emplace_back("--transient");
  std::optional<PrivateFabric> unnamed;
  if (fabric.name.empty()) {
    unnamed.emplace();
    options.emplace_back("--remove-directory");
  }
  const auto directory = unnamed ? unnamed->directory() : link::FabricDirectory{fabric.name};
  return run_as({directory, start_daemon(directory, options), node}, program, command);
}

}  // namespace

int run(const FabricChoice& fabric, const ProgramOptions& program,
        const std::vector<std::string>& command) {
  if (command.empty()) {
    throw link::Error(EINVAL, "there is no command to run; try 'ibemu run -- ibv_devinfo'");
  }
  return end_like(run_on_fabric(fabric, program, command));
}

}  // namespace ibemu::cli
