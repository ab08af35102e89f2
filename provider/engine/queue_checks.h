#pragma once

#include <map>

#include "link/journal.h"
#include "wire/flow.h"

namespace ibemu::provider {

/// The process's side of link/queue_check.h. No call waits for the daemon.
class QueueChecks {
 public:
  explicit QueueChecks(link::JournalWriter& journal) : journal_(journal) {}

  /// Whether a check that began after `sent` has ended. If not, it sees to it that one will.
  bool has_checked(Instant now, const Ends& connection, Instant sent);
  /// The daemon has ended the check of this flow.
  void finish(const Flow& flow);

 private:
  struct Checks {
    Instant last_began;  ///< When the latest check that has ended began.
    Deadline running_since;
  };

  link::JournalWriter& journal_;
  std::map<Flow, Checks> by_flow_;
  std::size_t size_to_prune_at_ = 0;
};

}  // namespace ibemu::provider
