// Ways to reach pages that a plain load or store might fault on. None of them takes a lock.
#pragma once

#include <cstdint>

#include "provider/pinning/range.h"

namespace ibemu::pinning {

/// Faults the pages in, as pinning them would. Returns false if some are unmapped or lack the
/// right.
[[nodiscard]] bool populate(std::uint64_t address, std::uint64_t length, bool for_writing);

/// These copy as a debugger does, whatever mprotect() has forbidden. The kernel refuses to write to
/// a shared mapping in this way.
[[nodiscard]] bool read_by_force(std::uint64_t address, void* into, std::uint64_t size);
[[nodiscard]] bool write_by_force(std::uint64_t address, const void* from, std::uint64_t size);

/// Maps `pages` a second time, with all the rights that their file allows. They must lie in one
/// shared mapping. Returns the new address, or 0.
std::uint64_t map_alias(Range pages);

/// Gives `pages` all the rights that their file allows.
void remove_protection(Range pages);

}  // namespace ibemu::pinning
