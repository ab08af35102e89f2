// DropLog, as sites ask each other for them.
#pragma once

#include "switchd/diagnosis/explainer.h"

namespace ibemu::switchd::diagnosis {

/// The flows, both ways, of those testimonies that do not know their own cause.
ipc::Json flows_in_question(const std::vector<ProcessReport>& testimonies);
ipc::Json gather_evidence(const DropLog& clues, const ipc::Json& flows, Instant now);
/// Adds those that are newer than its own. Evidence that makes no sense is passed over.
void admit_evidence(DropLog& clues, const ipc::Json& evidence, const Topology& topology,
                    Instant now);

}  // namespace ibemu::switchd::diagnosis
