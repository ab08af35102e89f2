#pragma once

#include <map>
#include <set>

#include "ipc/attachment/journal.h"
#include "wire/flow.h"

namespace ibemu::provider {

/// The process's side of ipc/bypass/queue_check.h. No call waits for the daemon.
class QueueChecks {
 public:
  explicit QueueChecks(ipc::JournalWriter& journal) : journal_(journal) {}

  /// Whether a check that began after `sent` has ended. If not, it sees to it that one runs.
  bool has_checked(Instant now, const Ends& connection, Instant sent);
  /// The daemon has ended the check of this flow. Returns the QPs that have been waiting for that.
  std::set<Qpn> finish(const Flow& flow);

 private:
  struct Checks {
    Instant last_began;  ///< When the latest check that has ended began.
    Deadline running_since;
    std::set<Qpn> waiting;
  };

  ipc::JournalWriter& journal_;
  std::map<Flow, Checks> by_flow_;
  std::size_t size_to_prune_at_ = 0;
};

}  // namespace ibemu::provider
