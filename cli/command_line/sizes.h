#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ibemu::cli {

/// Returns the bytes in a size such as 64MiB, or nothing if the text is no size or too large.
std::optional<std::uint64_t> parse_size(const std::string& size);

}  // namespace ibemu::cli
