// The doctor's checks. Each is run in a process of its own, and so may load anything, or block.
#pragma once

#include <optional>
#include <string>

#include "cli/doctor/finding.h"

namespace ibemu::cli {

Finding check_installation();
Finding check_kernel();
Finding check_io_uring();
Finding check_dpdk();
Finding check_program(const std::string& command);
/// Of the libibverbs that `command` links, or else the one that dlopen() finds.
Finding check_rdma_core(const std::optional<std::string>& command);
Finding check_fabric(const std::string& name);
Finding check_environment();

}  // namespace ibemu::cli
