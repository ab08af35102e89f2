#pragma once

#include <list>
#include <vector>

#include "switchd/base/socket.h"
#include "switchd/diagnosis/failure.h"

namespace ibemu::switchd::diagnosis {

/// The `ibemu run` commands that wait to hear of their programs' failures.
class Watchers {
 public:
  explicit Watchers(EventLoop& loop) : loop_(loop) {}

  /// Returns the watcher's end of a socket, which gets a message for each failure of a program
  /// directly under the run, or of any program if `run` is empty.
  os::FileDescriptor add(std::string run, Quotas::Claim claim);
  void announce(const Failure& failure);
  /// Of all programs under a run that is being watched.
  std::uint64_t misuses(std::string_view run) const;
  /// The latest intended failures of all programs under a run that is being watched, oldest first
  /// and no two alike. The runs around it will not get these again.
  std::vector<Failure> take_held_back(std::string_view run);

 private:
  struct Watcher {
    std::unique_ptr<Socket> socket;
    std::string run;
    std::uint64_t misuses = 0;
    std::vector<Failure> held_back;
  };

  EventLoop& loop_;
  std::list<Watcher> watchers_;
};

}  // namespace ibemu::switchd::diagnosis
