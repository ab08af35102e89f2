// What can be read from a cause. These allocate, and so have no place on the data path. They keep
// no state, and any thread may call them.
#pragma once

#include <string>
#include <string_view>

#include "wire/causes/cause.h"

namespace ibemu {

/// Returns the cause in English, and an empty string for an empty cause. No other code makes the
/// text of a failure.
std::string render(const Cause& cause);

/// The code of a failure of which no cause is known.
inline constexpr std::string_view kUnknownCode = "unknown";
/// Returns the code of the root cause, such as "link_down": that of the last line that has one, on
/// the way from each line to the first `{cause}` in it that is not empty.
std::string_view code_of(const Cause& cause);

/// Returns whether the two are the same but for their quantities, identifiers and places.
bool are_alike(const Cause& a, const Cause& b);

}  // namespace ibemu
