#pragma once

#include <map>
#include <set>

#include "cli/commands/commands.h"
#include "ipc/control/control.h"

namespace ibemu::cli {

/// The daemon's command line, with the user's fabric options.
std::vector<std::string> daemon_command(const ipc::FabricDirectory& directory,
                                        std::vector<std::string> options);

/// Starts a daemon in the background, and returns its first connection. Throws the daemon's own
/// error if it does not start, with EADDRINUSE if the fabric has one already.
ipc::ControlClient start_daemon(const ipc::FabricDirectory& directory,
                                std::vector<std::string> options);

/// The node that the user means. One that is inherited holds only for the inherited fabric.
std::string chosen_node(const FabricChoice& fabric, const ProgramOptions& program);

/// A place on a fabric, which keeps a transient one running. Passes the daemon's warnings on.
class Membership {
 public:
  /// Waits until the node's ports are up.
  Membership(ipc::FabricDirectory directory, ipc::ControlClient control, const std::string& node);

  /// The variables that put a program on the node.
  std::map<std::string, std::string> variables(const ProgramOptions& program) const;

  ipc::ControlClient& control() { return control_; }

  /// Returns once the capture is written out, and, if this was its last user, a transient fabric
  /// has ended. Throws if the daemon has gone.
  void leave();

 private:
  void show_warnings(const ipc::Json& reply);

  ipc::FabricDirectory directory_;
  ipc::ControlClient control_;
  std::string node_;
  std::set<std::string> shown_warnings_;
};

}  // namespace ibemu::cli
