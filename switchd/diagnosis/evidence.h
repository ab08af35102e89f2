// The question that sites ask each other about dropped packets, and its answer. Their records are
// the evidence for a failure whose cause lies at another site.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "switchd/diagnosis/correlation/correlator.h"
#include "switchd/sites/queries.h"

namespace ibemu::switchd::diagnosis {

struct EvidenceReply;

/// One question to all other sites. It is used on the daemon's one thread.
class EvidenceQuery {
 public:
  /// Sends the question.
  EvidenceQuery(sites::Queries& other_sites, const std::vector<Direction>& directions);

  /// Returns nothing until each site has answered or has become unreachable. An answer that is
  /// malformed counts as empty.
  std::optional<std::vector<RemoteDrop>> answers() const;

 private:
  sites::Query<EvidenceReply> query_;
};

/// Has this site answer the other sites' EvidenceQuery from what `correlator` knows. `catch_up` is
/// called first, and must have it review all that has been dropped so far.
void answer_evidence_queries(sites::Queries& other_sites, const FailureCorrelator& correlator,
                             std::function<void()> catch_up);

}  // namespace ibemu::switchd::diagnosis
