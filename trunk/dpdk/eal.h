#pragma once

#include <string>
#include <vector>

namespace ibemu::trunk {

/// Starts DPDK's environment, unless it runs already with the same arguments. It cannot start a
/// second time, so it lasts as long as the process. Throws on failure.
void start_eal(const std::vector<std::string>& arguments);

/// Passes on what DPDK returned, or throws the error that a negative value means.
int checked_dpdk(int result, const std::string& what);

}  // namespace ibemu::trunk
