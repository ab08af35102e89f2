#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "ipc/control/control.h"

namespace ibemu::cli {

/// Tells the user of a run's failures as they happen, but not of a flood of them.
class FailurePrinter {
 public:
  /// Watches for the programs that have run() in their $IBEMU_RUN.
  FailurePrinter(ipc::ControlClient& control, bool quiet);

  const std::string& run() const { return run_; }
  /// Readable when there is news. Negative once the daemon has gone.
  int fd() const { return socket_.get(); }
  void tell_news();
  /// tell_news() holds back the failures that sound programs provoke too. This fetches them if the
  /// run has failed, and discards them if it is quiet. Throws if the daemon has gone.
  void settle_held_back(bool has_failed);
  /// Tells the rest, whether some were left out, and what settle_held_back() has fetched.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  bool may_speak();

  ipc::ControlClient& control_;
  std::string run_;
  os::FileDescriptor socket_;
  bool quiet_;
  Clock::time_point paid_until_;
  bool has_left_out_ = false;
  std::vector<std::string> held_back_;
};

}  // namespace ibemu::cli
