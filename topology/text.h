// Small pieces that the readers of topologies and faults, and their messages, need.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wire/time.h"
#include "wire/types.h"

namespace ibemu {

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string lower_case(std::string_view text);
/// At most `size` bytes from the start, and no part of a UTF-8 character.
std::string_view shorten(std::string_view text, std::size_t size);
/// Trimmed and in lower case, with '-' for '_': keywords may be typed either way.
std::string as_keyword(std::string_view text);

/// All of `text` as a number: in `base`, or hexadecimal after "0x".
std::optional<std::uint64_t> parse_number(std::string_view text, int base = 10);
/// For options that CLI11 converts, since it takes a leading zero to mean octal.
std::string without_leading_zeros(std::string number);
/// As tools print one: 0x0002c90300a1b2c3 or 0002:c903:00a1:b2c3, or without the 0x.
std::optional<Guid> parse_guid(std::string_view text);

struct Unit {
  std::string_view name;
  double factor = 1;
};
/// A finite number that is not negative, times its unit's factor.
std::optional<double> parse_quantity(std::string_view text, std::initializer_list<Unit> units);
/// Such as "200ms".
std::optional<Duration> parse_duration(std::string_view text);

/// For a message: three digits and a unit, such as "1.25 s".
std::string duration_text(Duration duration);
/// For a message: in quotes, on one line, and cut short if it is long.
std::string quote(std::string_view text);
/// For a message: "a, b or c", with the middle left out of a long list.
std::string list_of(std::span<const std::string_view> choices);
/// For a message: "did you mean 'x'?" if one of `choices` is close to `text`, else all of them.
std::string suggest(std::string_view text, std::span<const std::string_view> choices);

}  // namespace ibemu
