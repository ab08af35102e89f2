#include "provider/pinning/writable_code.h"

#include <sys/mman.h>

#include "provider/pinning/mappings.h"
#include "provider/pinning/system_call.h"

namespace ibemu::pinning {

WritableCode::WritableCode(std::uint64_t address, std::uint64_t size)
    : bytes_{address, address + size},
      was_writable_(Mappings{}.find(address).value_or(Mapping{}).is_writable),
      is_unprotected_(!was_writable_ && protect(PROT_READ | PROT_WRITE | PROT_EXEC)) {}

WritableCode::~WritableCode() {
  __builtin___clear_cache(reinterpret_cast<char*>(bytes_.start),
                          reinterpret_cast<char*>(bytes_.end));
  if (is_unprotected_) protect(PROT_READ | PROT_EXEC);
}

bool WritableCode::protect(int protection) const {
  const Range pages = pages_of(bytes_.start, bytes_.size());
  return system_call(SYS_mprotect, pages.start, pages.size(), protection) == 0;
}

}  // namespace ibemu::pinning
