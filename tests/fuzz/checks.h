// Properties. One that fails aborts, which both drivers understand and no handler can swallow.
#pragma once

#include <string_view>

namespace ibemu::fuzz {

void check(bool holds, std::string_view property, std::string_view evidence = {});

/// A refusal is one short line in our own words, and is UTF-8 if the input was.
void check_refusal(std::string_view message, std::string_view input);

/// The same, of the form "FILE: cause" or "FILE:LINE: cause".
inline constexpr std::string_view kFileName = "file";
void check_refusal_of_file(std::string_view message, std::string_view input);

}  // namespace ibemu::fuzz
