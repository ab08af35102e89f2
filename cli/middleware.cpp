#include "cli/middleware.h"

#include <array>
#include <cstdlib>

#include "fabric/topology/text.h"
#include "link/error.h"
#include "link/fabric_directory.h"

namespace ibemu::cli {

std::uint64_t launcher_rank() {
  // Slurm's goes last: under mpirun in a Slurm job, it is the rank of mpirun's own helper.
  constexpr std::array<std::string_view, 5> kVariables{"OMPI_COMM_WORLD_RANK", "PMIX_RANK",
                                                       "PMI_RANK", "RANK", "SLURM_PROCID"};
  for (const std::string_view variable : kVariables) {
    const std::string_view text = link::environment(std::string(variable).c_str());
    if (text.empty()) continue;
    if (const auto rank = fabric::parse_number(text)) return *rank;
    throw link::Error(EINVAL, "--node auto needs a rank, but " + std::string(variable) + " is " +
                                  fabric::quote(text));
  }
  throw link::Error(EINVAL,
                    "--node auto needs a rank; start this under a launcher, as in 'mpirun -n 4 "
                    "ibemu run --node auto -- PROGRAM', or set " +
                        fabric::list_of(kVariables));
}

std::map<std::string, std::string> verbs_only_variables() {
  std::map<std::string, std::string> variables{
      {"UCX_TLS", "rc_verbs,ud_verbs,self"},
      // Open MPI closes one-sided endpoints with no barrier. To flush unsignalled sends, UCX would
      // write to QPs that quicker ranks have destroyed, and wait 8.6 s for each to fail.
      {"UCX_RC_TX_CQ_MODERATION", "0"},
      // A strong fence, the default of newer releases, needs a key that only mlx5 adapters have.
      {"UCX_FENCE_MODE", "weak"},
      // Each release of UCX, and each choice of transports, leaves some of these unused.
      {"UCX_WARN_UNUSED_ENV_VARS", "n"},
      {"OMPI_MCA_pml", "ucx"},
      {"OMPI_MCA_osc", "ucx"},
      {"OMPI_MCA_btl", "self"},
      // Open MPI takes UCX only for adapters and transports that it knows to be Mellanox's.
      {"OMPI_MCA_opal_common_ucx_devices", "any"},
      {"OMPI_MCA_opal_common_ucx_tls", "any"},
      {"FI_PROVIDER", "verbs"},
  };
  std::erase_if(variables,
                [](const auto& entry) { return std::getenv(entry.first.c_str()) != nullptr; });
  return variables;
}

}  // namespace ibemu::cli
