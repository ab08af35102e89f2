#include "provider/engine/signals.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

namespace ibemu::provider {
namespace {

constinit std::atomic<bool> is_delaying = false;

// The program's handlers, by signal. Which stand-in the kernel has says which of the two counts.
constinit std::array<std::atomic<sighandler_t>, NSIG> plain_handlers{};
constinit std::array<std::atomic<InfoHandler>, NSIG> info_handlers{};

void stand_in_for_plain(int signal, siginfo_t* info, void* context) {
  if (!SignalDelay::delay(signal, info, context, stand_in_for_plain))
    plain_handlers[signal].load()(signal);
}

void stand_in_for_info(int signal, siginfo_t* info, void* context) {
  if (!SignalDelay::delay(signal, info, context, stand_in_for_info))
    info_handlers[signal].load()(signal, info, context);
}

/// A fault would only come again, and abort() would not wait for its handler.
bool can_be_delayed(int signal) {
  return is_delaying && signal > 0 && signal < NSIG && signal != SIGSEGV && signal != SIGBUS &&
         signal != SIGFPE && signal != SIGILL && signal != SIGTRAP && signal != SIGSYS &&
         signal != SIGABRT;
}

bool has_programs_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
         action.sa_sigaction != stand_in_for_plain && action.sa_sigaction != stand_in_for_info;
}

/// Remembers the action's handler, and puts a stand-in in its place.
void hide_handler(int signal, struct sigaction& action) {
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    info_handlers[signal] = std::exchange(action.sa_sigaction, stand_in_for_info);
  } else {
    plain_handlers[signal] = action.sa_handler;
    action.sa_sigaction = stand_in_for_plain;
    action.sa_flags |= SA_SIGINFO;
  }
}

/// The handlers that the program has given for one signal.
struct Handlers {
  explicit Handlers(int signal) : plain(plain_handlers[signal]), info(info_handlers[signal]) {}

  /// Undoes hide_handler(), so that the program sees the action that it gave.
  void reveal_in(struct sigaction& action) const {
    if (action.sa_sigaction == stand_in_for_info) action.sa_sigaction = info;
    if (action.sa_sigaction != stand_in_for_plain) return;
    action.sa_handler = plain;
    action.sa_flags &= ~SA_SIGINFO;
  }

  sighandler_t plain;
  InfoHandler info;
};

/// Sets the signal's action again, through the hook, which puts a stand-in in its handler's place.
void adopt_handler(int signal) {
  struct sigaction seen{};
  if (sigaction(signal, nullptr, &seen) != 0 || !has_programs_handler(seen)) return;
  struct sigaction replaced{};
  sigaction(signal, &seen, &replaced);
  // Another thread has changed the action in between.
  if (replaced.sa_handler != seen.sa_handler) sigaction(signal, &replaced, nullptr);
}

/// The kernel has reset such an action on delivery, though the program's handler has yet to run.
void undo_reset(int signal, InfoHandler stand_in) {
  struct sigaction action{};
  if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL ||
      (action.sa_flags & SA_RESETHAND) == 0) {
    return;
  }
  action.sa_sigaction = stand_in;
  action.sa_flags |= SA_SIGINFO;
  sigaction(signal, &action, nullptr);
}

sigset_t set_of(std::uint64_t bits) {
  sigset_t signals;
  sigemptyset(&signals);
  for (int signal = 1; bits != 0; ++signal, bits >>= 1) {
    if ((bits & 1) != 0) sigaddset(&signals, signal);
  }
  return signals;
}

}  // namespace

/// The signal is sent again, to a thread that now blocks it. So the kernel later delivers it with
/// the mask, the stack and the information that the program expects.
bool SignalDelay::delay(int signal, siginfo_t* info, void* context, InfoHandler stand_in) {
  if (depth() == 0) return false;
  const int saved_errno = errno;
  const std::uint64_t bit = std::uint64_t{1} << (signal - 1);
  const sigset_t only_this = set_of(bit);
  pthread_sigmask(SIG_BLOCK, &only_this, nullptr);
  const bool is_pending = syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info) == 0;
  if (is_pending) {
    undo_reset(signal, stand_in);
    sigaddset(&static_cast<ucontext_t*>(context)->uc_sigmask, signal);
    thread_.delayed |= bit;
  }
  errno = saved_errno;
  return is_pending;
}

void SignalDelay::run_handlers(const void* locked_queue) {
  if (depth() != 0) return;
  const sigset_t signals = set_of(thread_.delayed.exchange(0));
  const void* outer_queue = std::exchange(thread_.interrupted_queue, locked_queue);
  // The library declares that the function does not throw, but a handler may unwind through it.
  int (*const volatile set_mask)(int, const sigset_t*, sigset_t*) = pthread_sigmask;
  set_mask(SIG_UNBLOCK, &signals, nullptr);
  thread_.interrupted_queue = outer_queue;
}

void start_delaying_signals() {
  if (is_delaying.exchange(true)) return;
  for (int signal = 1; signal < NSIG; ++signal) {
    if (can_be_delayed(signal)) adopt_handler(signal);
  }
}

int set_action(SetAction* real, int signal, const struct sigaction* action,
               struct sigaction* previous) {
  if (!can_be_delayed(signal)) return real(signal, action, previous);
  const Handlers before{signal};
  struct sigaction ours{};
  if (action != nullptr && has_programs_handler(*action)) {
    hide_handler(signal, ours = *action);
    action = &ours;
  }
  const int result = real(signal, action, previous);
  if (result == 0 && previous != nullptr) before.reveal_in(*previous);
  return result;
}

sighandler_t set_handler(SetHandler* real, int signal, sighandler_t handler) {
  if (!can_be_delayed(signal)) return real(signal, handler);
  const Handlers before{signal};
  struct sigaction previous{};
  previous.sa_handler = real(signal, handler);
  if (previous.sa_handler == SIG_ERR) return SIG_ERR;
  before.reveal_in(previous);
  adopt_handler(signal);
  return previous.sa_handler;
}

}  // namespace ibemu::provider
