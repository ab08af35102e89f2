#pragma once

#include <type_traits>

#include "provider/engine/data_path/data_path.h"
#include "provider/engine/waiting/pollers.h"
#include "provider/engine/waiting/progress_thread.h"
#include "wire/time.h"

namespace ibemu::provider {

/// Runs the body of a verb under the data-path lock, and then flushes: it sends the packets that
/// the body has made ready, wakes the pollers whose CQs have got completions, and leaves timers and
/// any backlog to the progress thread. This is the one place where a verb flushes.
///
/// Any of the program's threads may call it, without the data-path lock. A body must not block, and
/// so must not take the control lock. Verbs reach the runner through the object that they act on.
class VerbRunner {
 public:
  using Clock = DataPath::Clock;

  VerbRunner(DataPath& data_path, Pollers& pollers, ProgressThread& progress_thread)
      : data_path_(data_path), pollers_(pollers), progress_thread_(progress_thread) {}

  /// Returns the result of `body`. It flushes even if `body` throws, since a list of work requests
  /// may have been posted in part, and a refusal leaves a report for the daemon.
  template <typename Body>
  auto run_and_flush(Body body, Clock clock = Clock::kRead) {
    const DataPath::Lock lock = data_path_.lock();
    try {
      data_path_.begin_verb(clock);
      if constexpr (std::is_void_v<decltype(body())>) {
        body();
        flush();
      } else {
        auto result = body();
        flush();
        return result;
      }
    } catch (...) {
      flush();
      throw;
    }
  }

  /// Does the same for a body that posts to a send queue. A program whose post answers an RDMA
  /// WRITE may next spin on its memory, so it then yields once if the thread that must read the
  /// packets is waiting for its core.
  template <typename Body>
  void post_and_flush(Body body) {
    DataPath::Lock lock = data_path_.lock();
    bool is_answer = false;
    try {
      data_path_.begin_verb(Clock::kRead);
      is_answer = pollers_.note_post();
      body();
    } catch (...) {
      flush();
      throw;
    }
    flush();
    if (!is_answer || !data_path_.link() || !data_path_.link()->is_reader_queued_behind()) return;
    const Instant now = data_path_.adapter().now();
    lock.unlock();
    Pollers::yield_to_reader(now);
  }

  /// Takes the lock for a verb that only reads, and so has nothing to flush.
  [[nodiscard]] DataPath::Lock lock() { return data_path_.lock(); }

 private:
  void flush() noexcept;

  DataPath& data_path_;
  Pollers& pollers_;
  ProgressThread& progress_thread_;
};

}  // namespace ibemu::provider
