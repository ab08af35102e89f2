// What each system call that changes a mapping does to pinned pages.
#pragma once

#include "provider/pinning/system_call.h"

namespace ibemu::pinning {

constexpr bool is_mapping_call(long number) {
  return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap ||
         number == SYS_madvise || number == SYS_mprotect || number == SYS_pkey_mprotect ||
         number == SYS_brk || number == SYS_shmat || number == SYS_shmdt;
}

/// Makes the call as SystemCall::make() does, and sees that pins keep their pages. It may run
/// inside malloc() and in a signal handler.
long handle_mapping_call(const SystemCall& call) asm("ibemu_handle_mapping_call");

}  // namespace ibemu::pinning
