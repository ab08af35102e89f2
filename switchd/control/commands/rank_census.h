#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>

#include "wire/time.h"

namespace ibemu::switchd {

/// Finds the parallel jobs whose ranks have all inherited their launcher's node. Not every launcher
/// names its jobs, so they are told apart by their number of ranks. It calls nothing, and is used
/// on the daemon's one thread.
class RankCensus {
 public:
  struct Place {
    std::size_t node = 0;
    bool is_chosen = false;  ///< The user has named the node for this very rank.
  };

  /// Returns true if this is the last rank of such a job. `rank` is below `ranks`.
  bool add(Instant now, std::uint64_t rank, std::uint64_t ranks, Place place) {
    std::erase_if(jobs_, [&](const auto& job) { return now > job.second.expiry; });
    if (ranks == 1 || (jobs_.size() == kMaxJobs && !jobs_.contains(ranks))) return false;
    Job& job = jobs_[ranks];
    job.expiry = now + kJobLifetime;
    job.places[rank] = place;
    if (job.places.size() < ranks) return false;
    const bool is_inherited = std::ranges::all_of(job.places, [&](const auto& entry) {
      return entry.second.node == place.node && !entry.second.is_chosen;
    });
    jobs_.erase(ranks);
    return is_inherited;
  }

 private:
  // A job stays incomplete if some of its ranks use no adapter, or are at other sites. It must not
  // be mixed up with later ones for ever.
  static constexpr Duration kJobLifetime = std::chrono::seconds{30};
  static constexpr std::size_t kMaxJobs = 16;

  struct Job {
    Instant expiry;
    std::map<std::uint64_t, Place> places;  ///< The key is the rank in the job.
  };

  /// The jobs of which some ranks have yet to come, by their number of ranks.
  std::map<std::uint64_t, Job> jobs_;
};

}  // namespace ibemu::switchd
