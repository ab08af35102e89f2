// Setting a signal's handler. provider/process/signals.h says why these calls are watched.

#include "provider/process/signals.h"
#include "provider/shim/hook.h"

namespace ibemu::shim {

IBEMU_HOOK(int, sigaction,
           (int number, const struct sigaction* action, struct sigaction* previous)) {
  return provider::set_action(IBEMU_NEXT(sigaction), number, action, previous);
}

#define IBEMU_HANDLER_HOOK(name)                                       \
  IBEMU_HOOK(sighandler_t, name, (int number, sighandler_t handler)) { \
    return provider::set_handler(IBEMU_NEXT(name), number, handler);   \
  }

IBEMU_HANDLER_HOOK(signal)
IBEMU_HANDLER_HOOK(bsd_signal)
IBEMU_HANDLER_HOOK(ssignal)
IBEMU_HANDLER_HOOK(sysv_signal)
IBEMU_HANDLER_HOOK(__sysv_signal)
IBEMU_HANDLER_HOOK(sigset)

}  // namespace ibemu::shim
