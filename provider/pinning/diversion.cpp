#include "provider/pinning/diversion.h"

#include <link.h>
#include <sys/mman.h>

#include <atomic>
#include <span>
#include <string_view>

#include "provider/pinning/call_sites.h"
#include "provider/pinning/pin_lock.h"
#include "provider/pinning/system_call.h"

namespace ibemu::pinning {
namespace {

constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20;
/// A sanitizer's runtime may be linked into a huge program. It lies this close to its mmap().
constexpr std::uint64_t kRuntimeRadius = 2 * kMebibyte;

std::atomic<bool> is_diverted;
std::atomic<std::uint64_t> libc_code_start;
std::atomic<std::uint64_t> libc_code_end;

/// Maps a page for thunks that all of `code` can jump to. The lowest address is tried first, since
/// it is far from where the kernel is about to put the program's mappings.
Range map_thunk_page(Range code) {
  const std::uint64_t reach = jump_reach() - kMebibyte;
  const std::uint64_t lowest = code.end > reach + kMebibyte ? code.end - reach : kMebibyte;
  for (std::uint64_t page = page_floor(lowest); page < code.start + reach; page += kMebibyte) {
    const long mapped = system_call(SYS_mmap, page, page_size(), PROT_READ | PROT_EXEC,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (to_register(mapped) == page) return {page, page + page_size()};
    // Valgrind and QEMU take the address as a hint.
    if (!has_failed(mapped)) system_call(SYS_munmap, mapped, page_size());
  }
  return {};
}

void divert_calls_in(Range code) {
  const PinLock lock;
  Range thunks;
  for (auto site = find_call_site(code); site; site = find_call_site({*site + 1, code.end})) {
    if (thunks.empty()) thunks = map_thunk_page(code);
    if (thunks.empty()) return;
    divert_call_site(*site, thunks.start);
    thunks.start += kThunkSize;
  }
}

/// Returns the part of a library's code that may change mappings by system calls of its own.
Range code_to_divert(std::string_view library, Range code) {
  // Older releases of libucm, which has UCX's memory hooks, make brk(2) without syscall().
  if (library.starts_with("libc.so") || library.starts_with("ld-") || library.starts_with("libucm"))
    return code;
  // An allocator that has its own mmap(), as sanitizers do, bypasses the C library's.
  const std::uint64_t own_mmap = to_register(&mmap);
  if (!code.contains(own_mmap)) return {};
  return code.intersection(
      {own_mmap - std::min(own_mmap, kRuntimeRadius), own_mmap + kRuntimeRadius});
}

int divert_calls_of(dl_phdr_info* object, std::size_t /*size*/, void* /*context*/) {
  std::string_view library = object->dlpi_name;
  library.remove_prefix(library.rfind('/') + 1);
  for (const ElfW(Phdr) & segment : std::span{object->dlpi_phdr, object->dlpi_phnum}) {
    if (segment.p_type != PT_LOAD || segment.p_flags != (PF_R | PF_X)) continue;
    const std::uint64_t start = object->dlpi_addr + segment.p_vaddr;
    const Range code = code_to_divert(library, {start, start + segment.p_filesz});
    if (code.empty()) continue;
    if (library.starts_with("libc.so")) {
      libc_code_start = code.start;
      libc_code_end = code.end;
    }
    divert_calls_in(code);
  }
  return 0;
}

}  // namespace

void divert_mapping_calls() {
  if (is_diverted) return;
  dl_iterate_phdr(divert_calls_of, nullptr);
  is_diverted = true;
}

void note_finished_code(Range pages) {
  if (pages.overlaps({libc_code_start, libc_code_end})) dl_iterate_phdr(divert_calls_of, nullptr);
}

}  // namespace ibemu::pinning
