// The question that sites ask each other about dropped packets, and its answer. Their records are
// the evidence for a failure whose cause lies at another site.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ipc/control/control.h"
#include "switchd/diagnosis/correlation/correlator.h"

namespace ibemu::switchd::sites {
class Queries;
struct Query;
}  // namespace ibemu::switchd::sites

namespace ibemu::switchd::diagnosis {

/// One question to all other sites. It is used on the daemon's one thread.
class EvidenceQuery {
 public:
  /// Sends the question.
  EvidenceQuery(sites::Queries& other_sites, const std::vector<Direction>& directions);

  /// Returns nothing until each site has answered or has become unreachable. An answer that is
  /// malformed counts as empty.
  std::optional<std::vector<RemoteDrop>> answers() const;

 private:
  std::shared_ptr<const sites::Query> query_;
};

/// Returns this site's answer to another site's EvidenceQuery.
ipc::Json answer_evidence_query(const Correlator& correlator, Instant now,
                                const ipc::Json& question);

}  // namespace ibemu::switchd::diagnosis
