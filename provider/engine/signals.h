// Keeps the program's signal handlers from running in the middle of a verb.
//
// On hardware a verb is a system call, or a few stores under the lock of one queue. So a handler
// may call exit(), fork() or most verbs, whatever it has interrupted. Here a verb runs the whole
// adapter under one lock, and allocates memory. So once a device is open, the kernel calls a
// function of ours in place of each handler. It puts a signal off until the verb returns, as the
// kernel itself does during a system call, and this costs a verb no system call of its own.
#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>

namespace ibemu::provider {

using InfoHandler = void (*)(int signal, siginfo_t* info, void* context);

/// While one of these lives, the thread's handlers wait. They run as the outermost one ends.
class SignalDelay {
 public:
  /// `locked_queue` stands for the queue whose lock the verb would hold on hardware, if any.
  explicit SignalDelay(const void* locked_queue = nullptr) : locked_queue_(locked_queue) {
    begin();
  }
  SignalDelay(const SignalDelay&) = delete;
  /// A handler may leave by pthread_exit(), which unwinds the stack through here.
  ~SignalDelay() noexcept(false) { end(locked_queue_); }

  /// These do the same for a delay that is not one scope.
  static void begin() { set_depth(depth() + 1); }
  static void end(const void* locked_queue = nullptr) {
    set_depth(depth() - 1);
    if (thread_.delayed.load(std::memory_order_relaxed) != 0) run_handlers(locked_queue);
  }

  /// Lets the handlers run during `wait`, for a verb that may wait without end and holds no lock.
  template <typename Wait>
  static void suspend_during(Wait wait) {
    const unsigned before = depth();
    set_depth(1);
    end();
    wait();
    set_depth(before);
  }

  /// Whether the caller is a handler whose signal came while a verb had this queue. On hardware it
  /// would now wait for ever for that queue's lock. It answers yes only once for each signal.
  static bool has_interrupted(const void* queue) {
    if (thread_.interrupted_queue != queue) return false;
    thread_.interrupted_queue = nullptr;
    return true;
  }

  /// For our stand-ins for the handlers. Returns false if the handler should run now.
  static bool delay(int signal, siginfo_t* info, void* context, InfoHandler stand_in);

 private:
  struct Thread {
    std::atomic<unsigned> depth;
    /// Bit N - 1 is set if signal N has been blocked, and is pending.
    std::atomic<std::uint64_t> delayed;
    const void* interrupted_queue;
  };

  static unsigned depth() { return thread_.depth.load(std::memory_order_relaxed); }
  static void set_depth(unsigned depth) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread_.depth.store(depth, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  static void run_handlers(const void* locked_queue);

  /// Only this model of thread-local storage is safe to use in a handler.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local Thread thread_{};

  const void* locked_queue_;
};

/// Puts our stand-ins in place of the program's handlers, from now on.
void start_delaying_signals();

// The shim's hooks call these two. `real` is the function of the C library that the hook hides.

using SetAction = int(int signal, const struct sigaction* action, struct sigaction* previous);
int set_action(SetAction* real, int signal, const struct sigaction* action,
               struct sigaction* previous);

using SetHandler = sighandler_t(int signal, sighandler_t handler);
sighandler_t set_handler(SetHandler* real, int signal, sighandler_t handler);

}  // namespace ibemu::provider
