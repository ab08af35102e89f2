#include "switchd/control/call.h"

#include <algorithm>

namespace ibemu::switchd {

Program Call::program(const ipc::ProgramIdentity& identity) const {
  constexpr std::size_t kLongestName = 64;
  constexpr std::size_t kLongestRuns = 1024;
  const std::string& runs = identity.runs;
  return {.pid = credentials().pid,
          .name = identity.name.substr(0, kLongestName),
          .runs = runs.substr(runs.size() - std::min(runs.size(), kLongestRuns)),
          .is_checked = identity.is_checked};
}

}  // namespace ibemu::switchd
