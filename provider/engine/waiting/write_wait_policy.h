#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "os/waiting/idle_policy.h"
#include "os/waiting/pace.h"
#include "wire/time.h"

namespace ibemu::provider {

/// Decides whether a poll that has found a completion waits briefly for an RDMA WRITE.
///
/// Many programs take the completion of a request, and then spin on the memory where the peer will
/// write its answer. Only the progress thread could then place that WRITE, and it may have no core.
/// So if WRITEs keep arriving just after polls have returned, the next polls wait for them. Each
/// wait in vain doubles the number of such misses that it takes to start again.
///
/// `writes` is always transport::Adapter::writes_received(). The class reads no clock and makes no
/// system call. The caller holds the data-path lock.
class WriteWaitPolicy {
 public:
  enum class Action : std::uint8_t {
    kReturn,        ///< Return to the program.
    kPoll,          ///< Take in packets, and ask again.
    kYieldAndPoll,  ///< Yield and call note_yield() first.
  };

  /// Waking the progress thread instead would cost about this much.
  static constexpr Duration kLongestWait = std::chrono::microseconds{30};
  /// A WRITE that the progress thread takes this soon after a poll may have come within such a
  /// wait.
  static constexpr Duration kNearMiss = std::chrono::microseconds{100};

  explicit WriteWaitPolicy(os::Pace pace) : pace_(pace), idle_(pace) {}

  /// Records a post to a send queue. Returns whether a WRITE has come since the post before, in
  /// which case this post is likely to be the answer to it.
  bool note_post(std::uint64_t writes) {
    expects_write_ = true;
    return std::exchange(writes_at_post_, writes) != writes;
  }
  /// Records that the progress thread had to take a WRITE, this long after the program's last poll.
  void note_missed_write(Duration since_poll) {
    if (since_poll < pace_.stretch(kNearMiss)) misses_ = std::min(misses_ + 1, kMostMisses);
  }

  /// Returns what a poll that has found a completion does next.
  [[nodiscard]] Action next(Instant now, std::uint64_t writes) {
    if (!expects_write_ || misses_ < misses_needed_) return Action::kReturn;
    if (writes != writes_at_post_) return end_wait(kFewestMisses);
    if (!waiting_since_) waiting_since_ = now;
    using Idle = os::IdlePolicy::Action;
    const bool has_time = now - *waiting_since_ < pace_.stretch(kLongestWait);
    const Idle idle = has_time ? idle_.after_idle_pass(now) : Idle::kSleep;
    if (idle != Idle::kSleep) return idle == Idle::kYield ? Action::kYieldAndPoll : Action::kPoll;
    misses_ = 0;
    return end_wait(std::min(2 * misses_needed_, kMostMisses));
  }
  void note_yield(Instant began, Instant ended) { idle_.note_yield(began, ended); }

 private:
  static constexpr unsigned kFewestMisses = 2;
  static constexpr unsigned kMostMisses = 1024;

  Action end_wait(unsigned misses_needed) {
    misses_needed_ = misses_needed;
    expects_write_ = false;
    waiting_since_.reset();
    idle_.reset();
    return Action::kReturn;
  }

  os::Pace pace_;
  os::IdlePolicy idle_;
  std::uint64_t writes_at_post_ = 0;
  bool expects_write_ = false;  ///< The latest post may yet be answered.
  unsigned misses_ = 0;
  unsigned misses_needed_ = kFewestMisses;
  Deadline waiting_since_;
};

}  // namespace ibemu::provider
