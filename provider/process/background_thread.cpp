#include "provider/process/background_thread.h"

#include <dlfcn.h>

#include <atomic>
#include <csignal>

namespace ibemu::provider {
namespace {

/// A new thread starts with its creator's signal mask.
class AllSignalsBlocked {
 public:
  AllSignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved_);
  }
  AllSignalsBlocked(const AllSignalsBlocked&) = delete;
  ~AllSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

 private:
  sigset_t saved_{};
};

/// glibc counts the threads that it has started, and the one that takes the count to zero calls
/// exit(). It exports the count for debuggers. It is looked up as the library loads, since dlsym()
/// takes a lock that must not be waited for under the data-path lock.
unsigned* const thread_count = static_cast<unsigned*>(dlsym(RTLD_DEFAULT, "__nptl_nthreads"));

}  // namespace

BackgroundThread::BackgroundThread(std::function<void()> body) : thread_count_(thread_count) {
  const AllSignalsBlocked blocked;
  thread_ = std::thread{[this, body = std::move(body)] {
    is_running_.count_down();
    body();
    may_end_.wait();
  }};
  change_thread_count(-1);
  pthread_setname_np(thread_.native_handle(), "ibemu");
}

BackgroundThread::~BackgroundThread() {
  // glibc takes the thread off the count as it ends. If exit handlers are running, the count is at
  // zero, so it must be raised by one more, or the thread would call exit() a second time.
  change_thread_count(2);
  may_end_.count_down();
  thread_.join();
  change_thread_count(-1);
}

void BackgroundThread::change_thread_count(int change) const {
  if (thread_count_ != nullptr) std::atomic_ref{* thread_count_} += change;
}

}  // namespace ibemu::provider
