// Diverts the system calls that change mappings to handle_mapping_call(), by patching the code that
// makes them.
//
// Exported functions could not do this. malloc() unmaps by calls that are internal to the C
// library, and a sanitizer makes its own system calls. Besides, UCX, Open MPI and libfabric would
// find our munmap() by its name and patch that instead of the C library's, and so miss what
// malloc() unmaps. When they have patched the C library's, they make the real call with syscall(),
// which the shim exports.
#pragma once

#include "provider/pinning/range.h"

namespace ibemu::pinning {

/// Patches the call sites, the first time that it is called. It takes the dynamic loader's lock, so
/// the caller must not hold a PinLock.
void divert_mapping_calls();

/// Records that `pages` have been made read-only code. If they are the C library's, another library
/// has just put its patch there or taken it out, so the call sites are looked for again.
void note_finished_code(Range pages);

}  // namespace ibemu::pinning
