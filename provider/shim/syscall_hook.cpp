// A library that has replaced the C library's munmap() and its relatives makes the real calls with
// syscall(). See provider/pinning/diversion.h.

#include <cerrno>

#include "provider/pinning/kept_pages.h"
#include "provider/pinning/mapping_calls.h"
#include "provider/shim/hook.h"

namespace ibemu::shim {

/// Like the C library's, it takes six arguments however many the caller has passed.
IBEMU_HOOK(long, syscall,
           (long number, std::uint64_t a, std::uint64_t b, std::uint64_t c, std::uint64_t d,
            std::uint64_t e, std::uint64_t f)) {
  if (number == SYS_userfaultfd) pinning::note_userfaultfd();
  if (!pinning::is_mapping_call(number)) return IBEMU_NEXT(syscall)(number, a, b, c, d, e, f);
  const long result = pinning::handle_mapping_call({number, {a, b, c, d, e, f}});
  if (!pinning::has_failed(result)) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace ibemu::shim
