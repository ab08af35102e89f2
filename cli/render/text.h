// Other people's text, made fit for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ibemu::cli {

/// `text` with '?' for each control character, so that it can neither command the terminal nor
/// turn its line round, and for each byte that is not UTF-8.
std::string printable(std::string_view text);

/// How many columns of a terminal printable text takes.
std::size_t width_of(std::string_view text);

/// Lines of at most `width` columns, broken between words where that is possible.
std::vector<std::string> wrap(std::string_view text, std::size_t width);

}  // namespace ibemu::cli
