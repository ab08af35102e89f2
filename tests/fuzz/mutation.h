#pragma once

#include "tests/fuzz/target.h"

namespace ibemu::fuzz {

/// One of `originals` with a few changes, all of which `seed` decides.
Input mutation_of(const std::vector<Input>& originals, std::uint64_t seed);

}  // namespace ibemu::fuzz
