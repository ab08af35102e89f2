#pragma once

#include <string>

#include "ipc/control/messages/failures.h"
#include "switchd/diagnosis/failure_monitor.h"
#include "switchd/diagnosis/history.h"
#include "switchd/diagnosis/watchers.h"
#include "switchd/forwarding/forwarder.h"

namespace ibemu::switchd::commands {

/// The commands that tell of failures. Each first runs turns of forwarding, so that whatever failed
/// before the request has been explained. They run between two turns of forwarding, on the daemon's
/// one thread, and never block.
class FailureCommands {
 public:
  FailureCommands(std::string fabric_name, const diagnosis::History& history,
                  const diagnosis::FailureMonitor& monitor, diagnosis::Watchers& watchers,
                  Forwarder& forwarder)
      : fabric_name_(std::move(fabric_name)),
        history_(history),
        monitor_(monitor),
        watchers_(watchers),
        forwarder_(forwarder) {}

  ipc::WhyReply why(const ipc::WhyRequest& request);
  ipc::TakeHeldBackReply take_held_back(const ipc::TakeHeldBackRequest& request);

 private:
  std::string fabric_name_;
  const diagnosis::History& history_;
  const diagnosis::FailureMonitor& monitor_;
  diagnosis::Watchers& watchers_;
  Forwarder& forwarder_;
};

}  // namespace ibemu::switchd::commands
