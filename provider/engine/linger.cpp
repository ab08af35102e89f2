#include "provider/engine/linger.h"

#include <algorithm>

namespace ibemu::provider {
namespace {

using namespace std::chrono_literals;

/// About what it costs to wake the progress thread instead.
constexpr Duration kLongestStay = 30us;
/// A write that the thread takes this soon after a poll may have come within such a stay.
constexpr Duration kNearMiss = 100us;
constexpr unsigned kLeastEvidence = 2;
constexpr unsigned kMostEvidence = 1024;

}  // namespace

void Linger::note_missed_write(Duration since_poll) {
  if (since_poll < os::at_pace(kNearMiss)) evidence_ = std::min(evidence_ + 1, kMostEvidence);
}

bool Linger::wait(Instant now, std::uint64_t writes) {
  if (!since_) since_ = now;
  if (writes != writes_at_post_) {
    evidence_needed_ = kLeastEvidence;
  } else if (now - *since_ < os::at_pace(kLongestStay) && wait_.pause(now)) {
    return true;
  } else {
    // Each stay in vain makes the next one harder to come by.
    evidence_ = 0;
    evidence_needed_ = std::min(2 * evidence_needed_, kMostEvidence);
  }
  is_awaited_ = false;
  since_.reset();
  wait_.reset();
  return false;
}

}  // namespace ibemu::provider
