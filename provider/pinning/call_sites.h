// The machine code that diverts a system call. Each CPU architecture has its own source file.
//
// A call site is the one instruction, in another library's code, that is replaced by a jump to a
// thunk. The thunk has handle_mapping_call() make the call, and resumes behind the system call
// instruction with the registers as the kernel would have left them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "provider/pinning/range.h"

namespace ibemu::pinning {

inline constexpr std::size_t kThunkSize = 32;

/// Returns how many bytes a thunk may lie from its call site.
std::uint64_t jump_reach();

/// Returns the first site in `code` of a call for which is_mapping_call() holds. A site that has
/// been diverted, or that another library has overwritten, is not found.
std::optional<std::uint64_t> find_call_site(Range code);

/// Writes a thunk at the address `thunk`, and diverts the site to it. Other threads may be running
/// the site meanwhile. Does nothing if the kernel forbids writing to code.
void divert_call_site(std::uint64_t site, std::uint64_t thunk);

}  // namespace ibemu::pinning
