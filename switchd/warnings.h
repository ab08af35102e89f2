#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ibemu::switchd {

/// What the fabric's user should read. All of it is logged, and the latest is kept for clients.
class Warnings {
 public:
  void add(std::string_view message);

  /// Oldest first, and none twice.
  const std::vector<std::string>& latest() const { return latest_; }

 private:
  std::vector<std::string> latest_;
};

}  // namespace ibemu::switchd
