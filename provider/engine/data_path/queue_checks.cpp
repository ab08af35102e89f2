#include "provider/engine/data_path/queue_checks.h"

#include <utility>

#include "ipc/queue_check.h"

namespace ibemu::provider {

bool QueueChecks::has_checked(Instant now, const Ends& connection, Instant sent) {
  constexpr std::size_t kFlowsAlwaysKept = 4096;
  if (by_flow_.size() >= size_to_prune_at_) {
    std::erase_if(by_flow_, [](const auto& entry) { return !entry.second.running_since; });
    size_to_prune_at_ = 2 * by_flow_.size() + kFlowsAlwaysKept;
  }
  Checks& checks = by_flow_[ipc::checked_flow(connection)];
  if (checks.last_began > sent) return true;
  if (!checks.running_since &&
      journal_.write({{.kind = Incident::Kind::kQueueCheck, .ends = connection}})) {
    checks.running_since = now;
  }
  checks.waiting.insert(connection.qp);
  return false;
}

std::set<Qpn> QueueChecks::finish(const Flow& flow) {
  const auto found = by_flow_.find(flow);
  if (found == by_flow_.end() || !found->second.running_since) return {};
  Checks& checks = found->second;
  checks.last_began = *std::exchange(checks.running_since, std::nullopt);
  return std::exchange(checks.waiting, {});
}

}  // namespace ibemu::provider
