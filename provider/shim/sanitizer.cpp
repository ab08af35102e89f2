// AddressSanitizer's shared runtime ends a program in which it is not the first library, lest an
// earlier one hide its malloc(). Ours has none, and its hooks pass each call on to the runtime's.

#include "provider/shim/hook.h"

namespace ibemu::shim {

/// The runtime asks this before it reads ASAN_OPTIONS, and before it can run instrumented code.
IBEMU_HOOK(const char*, __asan_default_options, ()) { return "verify_asan_link_order=0"; }

}  // namespace ibemu::shim
