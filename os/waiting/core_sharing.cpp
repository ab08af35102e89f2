#include "os/waiting/core_sharing.h"

#include <algorithm>

namespace ibemu::os {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSharedCoreYield = 1500ns;  ///< A longer yield has let someone else run.
constexpr Duration kHoggedYield = 500us;       ///< A longer yield has gone to a hog.
/// If kHoggedYield were stretched beyond this, a hog's time slice would pass unnoticed.
constexpr Duration kLongestFairYield = 2500us;
constexpr Duration kShortestHogging = 4ms;
constexpr Duration kLongestHogging = 256ms;

}  // namespace

void CoreSharing::note_yield(Instant began, Instant ended) {
  is_shared_ = ended - began > pace_.stretch(kSharedCoreYield);
  if (ended - began < std::min(pace_.stretch(kHoggedYield), kLongestFairYield)) return;
  const bool again = began - hogged_until_ < hogged_for_;
  hogged_for_ = again ? std::min(4 * hogged_for_, kLongestHogging) : kShortestHogging;
  hogged_until_ = ended + hogged_for_;
}

}  // namespace ibemu::os
