#include "cli/launch/membership.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "cli/launch/child.h"
#include "cli/launch/installation.h"
#include "cli/launch/middleware.h"
#include "cli/render/output.h"
#include "ipc/control/rank.h"
#include "os/network.h"

namespace ibemu::cli {
namespace {

/// Ours goes last, so that what the user preloads works as it did.
std::string preload_list() {
  const std::string ours = preload_path();
  std::string list{ipc::environment("LD_PRELOAD")};
  if (list.find(ours) != std::string::npos) return list;
  return list.empty() ? ours : list + ":" + ours;
}

/// For a program whose own __asan_default_options() hides the one in provider/shim/sanitizer.cpp.
/// The user's options come later, and so win.
std::string asan_options() {
  const std::string ours = "verify_asan_link_order=0";
  std::string theirs{ipc::environment("ASAN_OPTIONS")};
  if (theirs.find(ours) != std::string::npos) return theirs;
  return theirs.empty() ? ours : ours + ":" + theirs;
}

}  // namespace

std::vector<std::string> daemon_command(const ipc::FabricDirectory& directory,
                                        std::vector<std::string> options) {
  options.insert(options.begin(), {daemon_path(), "--fabric=" + directory.path()});
  return options;
}

ipc::ControlClient start_daemon(const ipc::FabricDirectory& directory,
                                std::vector<std::string> options) {
  auto [ours, theirs] = os::socket_pair(SOCK_STREAM);
  // Above the standard streams, which the daemon replaces, even if one of ours is closed.
  theirs = os::FileDescriptor{
      os::checked(fcntl(theirs.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "fcntl")};
  options.push_back("--starter=" + std::to_string(theirs.get()));
  const std::vector<std::string> command = daemon_command(directory, std::move(options));
  if (os::checked(fork(), "fork") == 0) {
    // Out of the terminal's reach, but in its session, which Linux may schedule as one group:
    // sched_yield() hands the core over well only within a group.
    setpgid(0, 0);
    for (const int signal : {SIGHUP, SIGTTIN, SIGTTOU}) std::signal(signal, SIG_IGN);
    fcntl(theirs.get(), F_SETFD, 0);
    execute(command);
  }
  theirs = {};
  ipc::ControlClient control{std::move(ours), directory};
  control.receive();
  return control;
}

std::string chosen_node(const FabricChoice& fabric, const ProgramOptions& program) {
  const bool inherited = fabric.name.empty() && fabric.options.empty();
  return program.node.empty() && inherited ? std::string(ipc::environment(ipc::kNodeVariable))
                                           : program.node;
}

Membership::Membership(ipc::FabricDirectory directory, ipc::ControlClient control,
                       const std::string& node)
    : directory_(std::move(directory)), control_(std::move(control)) {
  ipc::Json arguments{{"network", os::Network::current().text()}};
  if (node == kNodeByRank) {
    arguments["rank"] = launcher_rank();
  } else {
    arguments["node"] = node;
  }
  try {
    const ipc::Json reply = control_.call("join", std::move(arguments));
    node_ = reply.at("node");
    show_warnings(reply);
  } catch (const os::Error& refusal) {
    // A fabric that was started for nothing is gone by the time that the user reads why.
    if (refusal.code() != std::errc::no_such_device) leave();
    throw;
  }
}

std::map<std::string, std::string> Membership::variables(const ProgramOptions& program) const {
  std::map<std::string, std::string> variables{{ipc::kFabricVariable, directory_.path()},
                                               {ipc::kNodeVariable, node_},
                                               {"LD_PRELOAD", preload_list()},
                                               {"ASAN_OPTIONS", asan_options()}};
  if (const auto rank = ipc::rank_setting(); rank && !program.node.empty())
    variables[ipc::kPlacedRankVariable] = to_string(*rank);
  if (program.memlock) variables[ipc::kMemlockVariable] = std::to_string(*program.memlock);
  if (program.force_verbs) variables.merge(verbs_only_variables());
  return variables;
}

void Membership::leave() {
  const ipc::Json reply = control_.call("leave");
  show_warnings(reply);
  if (reply.at("stopping")) control_.wait_for_hangup();
}

void Membership::show_warnings(const ipc::Json& reply) {
  for (const ipc::Json& entry : reply.at("warnings")) {
    const std::string warning = entry;
    if (shown_warnings_.insert(warning).second) complain("warning: " + warning);
  }
}

}  // namespace ibemu::cli
