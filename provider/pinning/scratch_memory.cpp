#include "provider/pinning/scratch_memory.h"

#include <sys/mman.h>

#include <atomic>

#include "provider/pinning/system_call.h"

namespace ibemu::pinning {
namespace {

/// The kernel maps downwards from the libraries, of which this is one. The scratch area starts a
/// sixteenth of the address space below them. Addresses are used in turn, so that neighbours merge
/// into one mapping. If one is still taken, the kernel chooses another.
std::uint64_t next_scratch_address(std::uint64_t size) {
  static std::atomic<std::uint64_t> used;
  const std::uint64_t libraries = to_register(&used);
  const std::uint64_t area_size = page_floor(libraries / 32);
  return page_floor(libraries) - 2 * area_size + used.fetch_add(size) % area_size;
}

}  // namespace

std::uint64_t map_scratch(std::uint64_t size) {
  const long address =
      system_call(SYS_mmap, next_scratch_address(size), size, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return has_failed(address) ? 0 : address;
}

std::uint64_t remap_to_scratch(std::uint64_t address, std::uint64_t old_size,
                               std::uint64_t new_size, int flags) {
  const std::uint64_t target = map_scratch(new_size);
  if (target == 0) return 0;
  flags |= MREMAP_MAYMOVE | MREMAP_FIXED;
  if (has_failed(system_call(SYS_mremap, address, old_size, new_size, flags, target))) {
    unmap({target, target + new_size});
    return 0;
  }
  // A forked child releases the pages too, so it must inherit them whatever the program advised.
  system_call(SYS_madvise, target, new_size, MADV_DOFORK);
  return target;
}

void unmap(Range pages) { system_call(SYS_munmap, pages.start, pages.size()); }

}  // namespace ibemu::pinning
