#include "provider/process/signals.h"

#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <utility>

namespace ibemu::provider {
namespace {

using InfoHandler = decltype(SignalHandler::with_info);

/// The process whose handlers are in the tables, or 0 before signals are delayed. A child of
/// vfork() shares the tables, and must leave them alone.
constinit std::atomic<pid_t> owner = 0;

// The program's handlers, by signal. Which stand-in the kernel has says which of the two counts.
constinit std::array<std::atomic<sighandler_t>, NSIG> plain_handlers{};
constinit std::array<std::atomic<InfoHandler>, NSIG> info_handlers{};

void stand_in_for_plain(int signal, siginfo_t* info, void* context) {
  SignalDelay::handle({.plain = plain_handlers[signal]}, info, context);
}

void stand_in_for_info(int signal, siginfo_t* info, void* context) {
  SignalDelay::handle({.with_info = info_handlers[signal]}, info, context);
}

/// A fault would only come again, and abort() would not wait for its handler.
bool can_be_delayed(int signal) {
  return owner != 0 && signal > 0 && signal < NSIG && signal != SIGSEGV && signal != SIGBUS &&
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

std::uint64_t bit_of(int signal) { return std::uint64_t{1} << (signal - 1); }

std::uint64_t current_mask() {
  sigset_t signals;
  pthread_sigmask(SIG_BLOCK, nullptr, &signals);
  std::uint64_t bits = 0;
  for (int signal = 1; signal < NSIG; ++signal) {
    if (sigismember(&signals, signal) == 1) bits |= bit_of(signal);
  }
  return bits;
}

/// getcontext() can return twice, which keeps the compiler from optimising its caller.
[[gnu::noinline]] ucontext_t current_context() {
  ucontext_t context{};
  getcontext(&context);
  return context;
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

void SignalDelay::handle(SignalHandler handler, siginfo_t* info, void* context) {
  if (depth() == 0) return handler(info, context);
  const unsigned index = thread_.delayed_count++;
  if (index >= thread_.delayed.size()) return handler(info, context);
  thread_.delayed[index] = {handler, *info, current_mask()};
  // More signals of this kind wait in the kernel, in their order, until this one has been handled.
  sigaddset(&static_cast<ucontext_t*>(context)->uc_sigmask, info->si_signo);
}

void SignalDelay::run_handlers(const void* locked_queue) {
  if (depth() != 0) return;
  // A handler may call verbs, which delay signals in their turn.
  auto all = thread_.delayed;
  const auto delayed =
      std::span{all}.first(std::min<std::size_t>(thread_.delayed_count.exchange(0), all.size()));
  std::uint64_t waiting = 0;
  for (const Delayed& signal : delayed) waiting |= bit_of(signal.info.si_signo);
  ucontext_t context = current_context();
  context.uc_sigmask = set_of(current_mask() & ~waiting);

  const void* outer_queue = std::exchange(thread_.interrupted_queue, locked_queue);
  for (Delayed& signal : delayed) {
    waiting &= ~bit_of(signal.info.si_signo);
    const sigset_t mask = set_of(signal.mask | waiting);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    signal.handler(&signal.info, &context);
  }
  thread_.interrupted_queue = outer_queue;
  pthread_sigmask(SIG_SETMASK, &context.uc_sigmask, nullptr);
}

void start_delaying_signals() {
  if (owner.exchange(getpid()) != 0) return;
  pthread_atfork(nullptr, nullptr, [] { owner = getpid(); });
  for (int signal = 1; signal < NSIG; ++signal) {
    if (can_be_delayed(signal)) adopt_handler(signal);
  }
}

int set_action(SetAction* real, int signal, const struct sigaction* action,
               struct sigaction* previous) {
  if (!can_be_delayed(signal)) return real(signal, action, previous);
  const Handlers before{signal};
  struct sigaction ours{};
  if (action != nullptr && has_programs_handler(*action) && owner == getpid()) {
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
