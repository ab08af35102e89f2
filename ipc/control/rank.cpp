#include "ipc/control/rank.h"

#include <atomic>
#include <cstdio>
#include <span>

#include "ipc/control/control_client.h"
#include "ipc/control/environment.h"
#include "ipc/control/identity.h"
#include "ipc/control/messages/lifetime.h"
#include "os/no_cancellation.h"

namespace ibemu::ipc {
namespace {

/// These variables hold the number of ranks, in the order of kRankVariables.
constexpr std::array<std::string_view, 5> kSizeVariables{
    "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"};

std::optional<Setting> first_set(std::span<const std::string_view> variables) {
  for (const std::string_view variable : variables) {
    const std::string_view value = environment(std::string{variable}.c_str());
    if (!value.empty()) return Setting{variable, value};
  }
  return std::nullopt;
}

std::uint64_t number_in(const Setting& setting) { return std::stoull(std::string{setting.value}); }

}  // namespace

std::string to_string(const Setting& setting) {
  return std::string{setting.variable}.append("=").append(setting.value);
}

std::optional<Setting> rank_setting() { return first_set(kRankVariables); }

void check_placement() noexcept try {
  static std::atomic_flag is_checked;
  const std::optional<Setting> rank = rank_setting();
  const std::optional<Setting> size = first_set(kSizeVariables);
  if (!rank || !size || is_checked.test_and_set()) return;

  const os::NoCancellation uncancellable;
  const NoteRankRequest request{.ranks = number_in(*size),
                                .rank = number_in(*rank),
                                .node = own_node(),
                                .is_placed = environment(kPlacedRankVariable) == to_string(*rank)};
  const NoteRankReply reply = ControlClient{FabricDirectory{}}.call(request);
  if (reply.warning && !is_switched_on(kQuietVariable))
    std::fprintf(stderr, "ibemu: warning: %s\n", reply.warning->c_str());
} catch (const std::exception&) {
  return;  // A program may use these variables for something else, and must still run.
}

}  // namespace ibemu::ipc
