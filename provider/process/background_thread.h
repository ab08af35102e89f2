#pragma once

#include <functional>
#include <latch>
#include <thread>

namespace ibemu::provider {

/// A thread of ours that the program should not notice, as it would not notice an adapter.
///
/// It gets none of the program's signals. And it does not keep the process alive: when the last of
/// the program's own threads ends after main() has called pthread_exit(), the process exits.
class BackgroundThread {
 public:
  /// `body` must not throw.
  explicit BackgroundThread(std::function<void()> body);
  BackgroundThread(const BackgroundThread&) = delete;
  /// Waits for `body` to return, so the caller must hold no lock that `body` takes.
  ~BackgroundThread();

  /// Returns once `body` is about to run. Until then the thread may be inside the allocator.
  void wait_until_running() const { is_running_.wait(); }

 private:
  void change_thread_count(int change) const;

  unsigned* const thread_count_;
  std::latch is_running_{1};
  std::latch may_end_{1};
  std::thread thread_;
};

}  // namespace ibemu::provider
