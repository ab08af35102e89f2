// The ranks of a parallel job, as launchers describe them in the environment.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace ibemu::ipc {

/// These variables hold a process's rank. The first that is set counts. Slurm's goes last: under
/// mpirun in a Slurm job, it is the rank of mpirun's own helper.
inline constexpr std::array<std::string_view, 5> kRankVariables{"OMPI_COMM_WORLD_RANK", "PMIX_RANK",
                                                                "PMI_RANK", "RANK", "SLURM_PROCID"};

/// This variable holds the Setting, as text, of the rank for which the user has chosen the node.
/// Any other rank that sees it has only inherited its node from the launcher.
inline constexpr const char* kPlacedRankVariable = "IBEMU_PLACED_RANK";

/// An environment variable and its value, which points into the environment.
struct Setting {
  std::string_view variable;
  std::string_view value;
};

/// Returns an assignment, such as "PMI_RANK=3".
std::string to_string(const Setting& setting);

/// Returns this process's rank as its launcher wrote it. The value need not be a number.
std::optional<Setting> rank_setting();

/// Tells the daemon, once for each process, which node this rank is on. If it is the last of a job
/// whose ranks have all inherited one node, writes a warning to standard error. This waits for the
/// daemon, and ignores all failures.
void check_placement() noexcept;

}  // namespace ibemu::ipc
