#pragma once

#include "wire/bytes.h"

namespace ibemu::link::trunk {

/// The same as wire::vcrc(), by carry-less multiplication where the CPU has it. A trunk passes
/// over every byte at both ends, and a table would be slower than any of its media.
std::uint16_t fast_vcrc(Bytes covered);

}  // namespace ibemu::link::trunk
