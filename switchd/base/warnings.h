#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ibemu::switchd {

/// Collects the lines that the fabric's user should read. The latest are kept for clients. A line
/// is also logged unless it is among those already, so one that repeats cannot fill the disk.
/// Anything on the daemon's one thread may call it.
class Warnings {
 public:
  void add(std::string_view message);
  /// Stops showing a warning that no longer holds. It stays in the log.
  void withdraw(std::string_view message) { std::erase(latest_, message); }

  /// Returns the latest warnings with the oldest first, and none twice.
  const std::vector<std::string>& latest() const { return latest_; }

 private:
  std::vector<std::string> latest_;
};

}  // namespace ibemu::switchd
