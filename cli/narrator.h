#pragma once

#include <chrono>

#include "link/control.h"

namespace ibemu::cli {

/// Tells the user of a run's failures as they happen, but not of a flood of them.
class Narrator {
 public:
  /// Watches for the programs that have run() in their $IBEMU_RUN.
  Narrator(link::ControlClient& control, bool quiet);

  const std::string& run() const { return run_; }
  /// Readable when there is news. Negative once the daemon has gone.
  int fd() const { return socket_.get(); }
  void tell_news();
  /// Tells the rest, and whether some were left out.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  bool may_speak();

  std::string run_;
  link::FileDescriptor socket_;
  bool quiet_;
  Clock::time_point paid_until_;
  bool has_left_out_ = false;
};

}  // namespace ibemu::cli
