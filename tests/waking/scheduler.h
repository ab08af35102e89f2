// Threads as coroutines in virtual time, so that a seed decides how their steps interleave.
#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <list>
#include <optional>
#include <utility>

#include "tests/sim/random.h"
#include "wire/time.h"

namespace ibemu::waking {

/// A function of a simulated thread. Awaiting it runs it to its end.
class [[nodiscard]] Task {
 public:
  struct promise_type;  // NOLINT(readability-identifier-naming): the language names it.
  using Handle = std::coroutine_handle<promise_type>;

  struct ReturnToCaller : std::suspend_always {
    std::coroutine_handle<> await_suspend(Handle ended) const noexcept {
      return ended.promise().caller;
    }
  };
  struct promise_type {
    Task get_return_object() { return Task{Handle::from_promise(*this)}; }
    std::suspend_always initial_suspend() const { return {}; }
    ReturnToCaller final_suspend() const noexcept { return {}; }
    void return_void() const {}
    [[noreturn]] void unhandled_exception() const { std::terminate(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
  };

  explicit Task(Handle handle) : handle_(handle) {}
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  Handle handle() const { return handle_; }

  bool await_ready() const { return false; }
  Handle await_suspend(std::coroutine_handle<> caller) const {
    handle_.promise().caller = caller;
    return handle_;
  }
  void await_resume() const {}

 private:
  Handle handle_;
};

/// Runs threads as if each had a core, on which any step may be held up for a long time.
class Scheduler {
 public:
  /// Awaiting this hands control back to the scheduler.
  struct [[nodiscard]] Pause : std::suspend_always {
    void await_suspend(std::coroutine_handle<> here) const { *resume_at = here; }
    std::coroutine_handle<>* resume_at = nullptr;
  };

  explicit Scheduler(sim::Random& random);

  Instant now() const { return now_; }
  void spawn(int process, Task task);
  /// Ends the threads of a process wherever they are.
  void kill(int process);

  // Threads await these.

  /// Lets other threads act before the caller's next step.
  Pause step() { return be_busy_for(step_time()); }
  /// Does the same, for a thread that stays runnable for that long.
  Pause be_busy_for(Duration time);
  /// Blocks until `is_woken` holds or `limit` has come.
  Pause block(std::function<bool()> is_woken, Deadline limit = {});

  // The test calls these.

  /// Runs one step of one thread, and returns its process. Returns nothing if all are blocked.
  std::optional<int> run_step();
  /// Moves time on to the next limit of a blocked thread. Returns false if there is none.
  bool skip_to_next_limit();

 private:
  struct Thread {
    int process;
    Task task;
    std::coroutine_handle<> resume_at = task.handle();
    std::function<bool()> is_woken;  ///< Is set while the thread is blocked.
    Deadline due;                    ///< Is its next step, or the limit of its block.
  };

  Duration step_time();
  Thread* next_due();

  sim::Random& random_;
  double preemption_rate_;
  Instant now_{std::chrono::hours{1}};
  std::list<Thread> threads_;
  Thread* running_ = nullptr;
};

}  // namespace ibemu::waking
