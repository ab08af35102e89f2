// Whether a fabric's daemon is there, and will talk to us and to this shell's programs.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>

#include "cli/doctor/checks.h"
#include "ipc/control/control_client.h"
#include "ipc/control/messages/codec.h"
#include "ipc/control/messages/status.h"
#include "ipc/control/node_files.h"

namespace ibemu::cli {
namespace {

using ipc::FabricDirectory;

constexpr std::chrono::seconds kAnswerTimeout{5};

/// The part of a status that the doctor reads. A daemon of any release must be recognised, so
/// nothing but the release is required.
struct DaemonSummary {
  std::string release;
  std::string topology;
  pid_t pid = 0;

  static void fields(auto& self, auto& field) {
    field("release", self.release);
    field.optional("topology", self.topology);
    field.optional("pid", self.pid);
  }
};

struct SummaryReply {
  DaemonSummary fabric;

  static void fields(auto& self, auto& field) { field("fabric", self.fabric); }
};

struct SummaryRequest : ipc::StatusRequest {
  using Reply = SummaryReply;
};

bool is_locked(const FabricDirectory& fabric) {
  const os::FileDescriptor lock{
      open(fabric.lock().c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  return lock && flock(lock.get(), LOCK_SH | LOCK_NB) != 0;
}

/// Returns why a daemon would refuse the directory, or could not make it. This makes nothing.
std::optional<std::string> fault_of_directory(const FabricDirectory& fabric) try {
  const std::filesystem::path path = fabric.path();
  if (std::filesystem::exists(path)) {
    ipc::make_private_directory(path);
  } else if (fabric.label() == fabric.path()) {
    const std::string failure = "cannot make the directory " + fabric.path();
    os::checked(access(path.parent_path().c_str(), W_OK), failure.c_str());
  }
  return std::nullopt;
} catch (const std::system_error& refusal) {
  return refusal.what();
}

/// Explains why nothing listens on the fabric's socket.
Finding explain_absence(const FabricDirectory& fabric) {
  if (is_locked(fabric)) {
    return Finding::problem(
        "no-socket",
        fmt::format("a daemon holds {}, but does not listen at {}", fabric.lock(), fabric.socket()),
        "Unless it is just starting, its socket has been deleted. End the process that has the "
        "lock open, or use another --fabric.");
  }
  if (access(fabric.socket().c_str(), F_OK) == 0) {
    return Finding::problem(
        "stale",
        fmt::format("the daemon of '{}' has died, and left its socket behind", fabric.label()),
        fmt::format("{} may say why. 'ibemu up' or 'ibemu run' starts it afresh.", fabric.log()));
  }
  if (const auto fault = fault_of_directory(fabric)) {
    return Finding::problem("bad-directory", *fault,
                            "Name a directory that only you can write, in one that exists.");
  }
  return Finding::note(
      "not-running", fmt::format("'{}' is not running", fabric.label()),
      "'ibemu run' starts it when it is needed, and 'ibemu up' starts it to stay.");
}

bool is_stopped(pid_t pid) {
  std::ifstream status{fmt::format("/proc/{}/status", pid)};
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:\tT")) return true;
  }
  return false;
}

/// Returns, after a call has failed, whether the daemon has neither answered nor hung up.
bool is_silent(const ipc::ControlClient& daemon) {
  char byte = 0;
  return recv(daemon.fd(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

Finding describe(const FabricDirectory& fabric, const DaemonSummary& daemon) {
  if (daemon.release != IBEMU_VERSION) {
    return Finding::note(
        "other-release",
        fmt::format("'{}' is run by ibemu {}, and this is {}", fabric.label(), daemon.release,
                    IBEMU_VERSION),
        "If programs cannot open their adapters, restart the fabric with this ibemu.");
  }
  return Finding::ok(
      fmt::format("'{}' is up: {}, daemon {}", fabric.label(), daemon.topology, daemon.pid));
}

Finding probe_daemon(const FabricDirectory& fabric, ipc::ControlClient daemon) {
  // A daemon in another PID namespace has no number here.
  const pid_t pid = os::peer_of(daemon.fd()).pid;
  const std::string who = fmt::format("the daemon of '{}'{}", fabric.label(),
                                      pid == 0 ? "" : fmt::format(" (process {})", pid));
  if (is_stopped(pid)) {
    return Finding::problem("stopped", who + " is stopped, and every program on it waits",
                            fmt::format("Let it go on with 'kill -CONT {}'.", pid));
  }
  daemon.set_timeout(kAnswerTimeout);
  try {
    return describe(fabric, daemon.call(SummaryRequest{{.is_brief = true}}).fabric);
  } catch (const os::Error& failure) {
    if (failure.code() != std::errc::no_such_device || !is_silent(daemon)) throw;
    return Finding::problem(
        "no-answer", fmt::format("{} has not answered in {} s", who, kAnswerTimeout.count()),
        "See whether a debugger holds it or its container is paused. If not, kill it and start "
        "the fabric again.");
  }
}

Finding explain_refusal(const os::Error& refusal) {
  switch (refusal.code().value()) {
    case EACCES:
      return Finding::problem(
          "no-permission", refusal.what(),
          fmt::format("Use a fabric of your own, or have its owner start it with --allow-user {}.",
                      geteuid()));
    case EPROTONOSUPPORT:
      return Finding::problem(
          "other-protocol", refusal.what(),
          "Stop it with the ibemu that started it, and start it with this one.");
    default:
      return Finding::problem("unreachable", refusal.what(),
                              "See that --fabric or IBEMU_FABRIC names a fabric's directory.");
  }
}

}  // namespace

Finding check_fabric(const std::string& name) {
  try {
    const FabricDirectory fabric{name};
    try {
      return probe_daemon(fabric, ipc::ControlClient{fabric});
    } catch (const os::Error& failure) {
      if (failure.code() != std::errc::no_such_device) throw;
      return explain_absence(fabric);
    }
  } catch (const os::Error& refusal) {
    return explain_refusal(refusal);
  }
}

Finding check_environment() {
  if (ipc::environment("LD_PRELOAD").find("libibemu.so") == std::string_view::npos) {
    return Finding::note("not-preloaded", "programs that this shell starts are on no node",
                         "Start them with 'ibemu run', or first do: eval \"$(ibemu env)\"");
  }
  try {
    ipc::request_node_root();
    return Finding::ok("programs that this shell starts are on a node");
  } catch (const std::system_error& refusal) {
    return Finding::problem("no-node", refusal.what(),
                            "IBEMU_FABRIC and IBEMU_NODE must name a running fabric and its node. "
                            "'ibemu env' sets both.");
  }
}

}  // namespace ibemu::cli
