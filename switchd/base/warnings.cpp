#include "switchd/base/warnings.h"

#include <spdlog/spdlog.h>

namespace ibemu::switchd {

void Warnings::add(std::string_view message) {
  constexpr std::size_t kMostKept = 32;
  if (std::erase(latest_, message) == 0) spdlog::warn(message);
  if (latest_.size() == kMostKept) latest_.erase(latest_.begin());
  latest_.emplace_back(message);
}

}  // namespace ibemu::switchd
