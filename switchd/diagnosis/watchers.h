#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "switchd/base/socket.h"
#include "switchd/diagnosis/correlation/failure.h"

namespace ibemu::switchd::diagnosis {

/// The `ibemu run` commands that wait to hear of their programs' failures. A *run* is named by a
/// word in its programs' $IBEMU_RUN, and runs can be nested.
///
/// It sends without waiting, and forgets a watcher from the event loop when that closes its socket.
/// It is used on the daemon's one thread.
class Watchers {
 public:
  explicit Watchers(EventLoop& loop) : loop_(loop) {}

  /// Returns the watcher's end of a socket, which gets a message for each failure of a program
  /// directly under the run, or of any program if `run` is empty.
  os::FileDescriptor add(std::string run, Quotas::Claim claim);
  /// Sends a new failure to those who watch it, and counts or keeps it for the two calls below.
  void announce(const Failure& failure);
  /// Returns how many misuses all programs under a run have made while it was being watched.
  std::uint64_t misuses(std::string_view run) const;
  /// Returns the latest intended failures of all programs under a run that is being watched, oldest
  /// first and no two the same. Neither that run nor those around it will get these again.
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
