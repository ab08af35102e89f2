#pragma once

#include <cstddef>
#include <map>
#include <set>

#include "ipc/attachment/journal.h"
#include "wire/causes/incident.h"
#include "wire/flow.h"
#include "wire/time.h"

namespace ibemu::provider {

/// Asks the daemon, through the journal, whether a flow's packets may still be in some queue, and
/// keeps the QPs whose timeouts wait for the answer. ipc/queue_check.h has the protocol.
///
/// The caller holds the data-path lock. No call waits for the daemon.
class QueueChecks {
 public:
  explicit QueueChecks(ipc::JournalWriter& journal) : journal_(journal) {}

  /// Returns whether a check that began after `sent` has ended. If not, it sees to it that one
  /// runs.
  bool has_checked(Instant now, const Ends& connection, Instant sent);
  /// Records that the daemon has ended the check of this flow. Returns the QPs that have been
  /// waiting for that.
  std::set<Qpn> finish(const Flow& flow);

 private:
  struct Checks {
    Instant last_began;  ///< Is when the latest check that has ended began.
    Deadline running_since;
    std::set<Qpn> waiting;
  };

  ipc::JournalWriter& journal_;
  std::map<Flow, Checks> by_flow_;
  std::size_t size_to_prune_at_ = 0;
};

}  // namespace ibemu::provider
