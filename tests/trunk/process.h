#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "wire/time.h"

namespace ibemu::trunk {

/// A child, which is killed with this object or with its parent.
class Process {
 public:
  explicit Process(std::vector<std::string> command);
  Process(const Process&) = delete;
  ~Process();

  /// Returns once it has stopped.
  void stop() const;
  void resume() const;
  /// Waits until its first thread blocks. Returns false at the limit.
  [[nodiscard]] bool falls_asleep(Duration limit = std::chrono::seconds{30}) const;
  /// Returns whether it exited with a status of 0.
  [[nodiscard]] bool wait();

 private:
  pid_t id_ = 0;
};

}  // namespace ibemu::trunk
