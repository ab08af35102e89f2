// Clues, as sites ask each other for them.
#pragma once

#include "switchd/why/explainer.h"

namespace ibemu::switchd::why {

/// The flows, both ways, of those testimonies that do not know their own cause.
link::Json flows_in_question(const std::vector<Testimony>& testimonies);
link::Json gather_evidence(const Clues& clues, const link::Json& flows, Instant now);
/// Adds those that are newer than its own. Evidence that makes no sense is passed over.
void admit_evidence(Clues& clues, const link::Json& evidence, const fabric::Topology& topology,
                    Instant now);

}  // namespace ibemu::switchd::why
