// Helpers for parsing what users write in topologies and faults, and for wording error messages.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wire/text.h"
#include "wire/time.h"
#include "wire/types.h"

namespace ibemu {

std::string_view trim(std::string_view text);
/// Returns the parts between separators, empty ones included. They borrow from `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string lower_case(std::string_view text);
/// Returns `text` trimmed, in lower case and with '-' for '_', since keywords may be typed either
/// way.
std::string as_keyword(std::string_view text);

/// Parses all of `text` as a number in `base`, or in hexadecimal if it starts with "0x". Returns
/// nothing if it is not one.
std::optional<std::uint64_t> parse_number(std::string_view text, int base = 10);
/// Removes the leading zeros of an option's number, which CLI11 would otherwise read as octal.
std::string without_leading_zeros(std::string number);
/// Parses a GUID as tools print one: 0x0002c90300a1b2c3, the same without the 0x, or
/// 0002:c903:00a1:b2c3. Returns nothing for other text, or for zero.
std::optional<Guid> parse_guid(std::string_view text);

/// A suffix that a quantity may have, in lower case, and the factor that it stands for.
struct Unit {
  std::string_view name;
  double factor = 1;
};
/// Parses a number and one of `units`, and returns their product. Returns nothing if the unit is
/// unknown, or the number is negative or not finite.
std::optional<double> parse_quantity(std::string_view text, std::initializer_list<Unit> units);
/// Parses a time such as "200ms", in ns, us, ms, s or min. Returns nothing if it is not one.
std::optional<Duration> parse_duration(std::string_view text);

/// Formats a user's text for a message: in quotes, on one line, and shortened if it is long.
std::string quote(std::string_view text);
/// Formats choices as "a, b or c". The middle of a long list is left out.
std::string list_of(std::span<const std::string_view> choices);
/// Returns "did you mean 'x'?" if one of `choices` is close to `text`, and else advice that lists
/// them.
std::string suggest(std::string_view text, std::span<const std::string_view> choices);

}  // namespace ibemu
