// The ranks of a parallel job, as launchers describe them in the environment.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace ibemu::ipc {

/// The variables that hold a process's rank. The first that is set counts. Slurm's goes last: under
/// mpirun in a Slurm job, it is the rank of mpirun's own helper.
inline constexpr std::array<std::string_view, 5> kRankVariables{"OMPI_COMM_WORLD_RANK", "PMIX_RANK",
                                                                "PMI_RANK", "RANK", "SLURM_PROCID"};

/// Holds the to_string() of the rank for which the user has chosen the node. Any other rank that
/// sees it has only inherited its node from the launcher.
inline constexpr const char* kPlacedRankVariable = "IBEMU_PLACED_RANK";

struct Setting {
  std::string_view variable;
  std::string_view value;
};

/// Such as "PMI_RANK=3".
std::string to_string(const Setting& setting);

/// This process's rank as its launcher wrote it, which may be no number.
std::optional<Setting> rank_setting();

/// Tells the daemon, once for each process, which node this rank is on. If it is the last of a job
/// whose ranks have all inherited one node, writes a warning to standard error.
void check_placement() noexcept;

}  // namespace ibemu::ipc
