#include "provider/pinning/page_access.h"

#include <sys/mman.h>

#include "provider/pinning/scratch_memory.h"
#include "provider/pinning/system_call.h"

namespace ibemu::pinning {
namespace {

bool copy_by_force(long call, std::uint64_t address, const void* buffer, std::uint64_t size) {
  const ProcFile memory{"/proc/thread-self/mem", O_RDWR};
  for (std::uint64_t done = 0; done < size;) {
    const long copied =
        system_call(call, memory.fd(), to_register(buffer) + done, size - done, address + done);
    if (copied <= 0) return false;
    done += copied;
  }
  return true;
}

}  // namespace

bool populate(std::uint64_t address, std::uint64_t length, bool for_writing) {
  const std::uint64_t start = page_floor(address);
  return system_call(SYS_madvise, start, address - start + length,
                     for_writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

bool read_by_force(std::uint64_t address, void* into, std::uint64_t size) {
  return copy_by_force(SYS_pread64, address, into, size);
}

bool write_by_force(std::uint64_t address, const void* from, std::uint64_t size) {
  return copy_by_force(SYS_pwrite64, address, from, size);
}

std::uint64_t map_alias(Range pages) {
  // An old size of 0 asks for a second mapping.
  const std::uint64_t alias = remap_to_scratch(pages.start, 0, pages.size(), 0);
  if (alias != 0) remove_protection({alias, alias + pages.size()});
  return alias;
}

void remove_protection(Range pages) {
  if (system_call(SYS_mprotect, pages.start, pages.size(), PROT_READ | PROT_WRITE) != 0)
    system_call(SYS_mprotect, pages.start, pages.size(), PROT_READ);
}

}  // namespace ibemu::pinning
