// What `run` and `env` know of MPI launchers and communication frameworks.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace ibemu::cli {

/// The node name that stands for "the one for this process's rank".
inline constexpr const char* kNodeByRank = "auto";

/// This process's rank, from its launcher's variables. Throws if there is none.
std::uint64_t launcher_rank();

/// The variables that keep MPI libraries, UCX, libfabric and NCCL off shared memory and TCP, but
/// for those that the environment already has.
std::map<std::string, std::string> verbs_only_variables();

}  // namespace ibemu::cli
