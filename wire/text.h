// Helpers for messages that all layers share. They use no fmt, which libibemu.so does not link.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "wire/time.h"

namespace ibemu {

/// Returns at most the first `size` bytes of `text`, without splitting a UTF-8 character.
std::string_view shorten(std::string_view text, std::size_t size);
/// Returns somebody else's text as it may stand in a message: short, and with no control character.
std::string excerpt_of(std::string_view text);
/// Formats a time for a message, with three digits and a unit, such as "1.25 s".
std::string duration_text(Duration duration);

}  // namespace ibemu
