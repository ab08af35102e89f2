#pragma once

#include <cstdint>
#include <utility>

#include "os/waiting/adaptive_wait.h"

namespace ibemu::provider {

/// Many programs take the completion of a request, and then spin on the memory where the peer will
/// write its answer. Only the progress thread could place that, and it has no core. So when
/// experience says that an RDMA WRITE is about to come, a poll stays for it before it returns.
///
/// `writes` is how many the adapter has taken so far.
class Linger {
 public:
  /// Returns whether a write has come since the post before.
  bool note_post(std::uint64_t writes) {
    is_awaited_ = true;
    return std::exchange(writes_at_post_, writes) != writes;
  }
  /// The progress thread has had to take a write, so long after the program's last poll.
  void note_missed_write(Duration since_poll);

  /// Whether to poll once more. If so, a little time has passed.
  bool stays(Instant now, std::uint64_t writes) {
    return is_awaited_ && evidence_ >= evidence_needed_ && wait(now, writes);
  }

 private:
  bool wait(Instant now, std::uint64_t writes);

  std::uint64_t writes_at_post_ = 0;
  bool is_awaited_ = false;  ///< The latest request may yet be answered.
  unsigned evidence_ = 0;
  unsigned evidence_needed_ = 2;
  Deadline since_;
  os::AdaptiveWait wait_;
};

}  // namespace ibemu::provider
