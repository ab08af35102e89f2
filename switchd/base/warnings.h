#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ibemu::switchd {

/// What the fabric's user should read. The latest is kept for clients, and whatever is not
/// among that is logged, so a warning that repeats cannot fill the disk.
class Warnings {
 public:
  void add(std::string_view message);
  /// Stops showing a warning that no longer holds. It stays in the log.
  void withdraw(std::string_view message) { std::erase(latest_, message); }

  /// Oldest first, and none twice.
  const std::vector<std::string>& latest() const { return latest_; }

 private:
  std::vector<std::string> latest_;
};

}  // namespace ibemu::switchd
