#include "topology/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

namespace ibemu {
namespace {

/// Returns the Levenshtein distance.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return lower;
}

std::string as_keyword(std::string_view text) {
  std::string keyword = lower_case(trim(text));
  std::ranges::replace(keyword, '_', '-');
  return keyword;
}

std::optional<std::uint64_t> parse_number(std::string_view text, int base) {
  if (text.starts_with("0x") || text.starts_with("0X")) {
    text.remove_prefix(2);
    base = 16;
  }
  std::uint64_t value = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc{} || stop != text.end()) return std::nullopt;
  return value;
}

std::string without_leading_zeros(std::string number) {
  const auto is_digit = [](unsigned char c) { return std::isdigit(c) != 0; };
  const auto first = std::ranges::find_if(number, is_digit);
  const auto end = std::find_if_not(first, number.end(), is_digit);
  if (first != end)
    number.erase(first, std::find_if(first, end - 1, [](char c) { return c != '0'; }));
  return number;
}

std::optional<Guid> parse_guid(std::string_view text) {
  std::string digits(text);
  if (std::erase(digits, ':') != 0 && digits.size() != 16) return std::nullopt;
  const auto value = parse_number(digits, 16);
  if (!value || *value == 0) return std::nullopt;
  return Guid{*value};
}

std::optional<double> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
  const std::string typed = lower_case(text);
  const char* const end = typed.data() + typed.size();
  double value = 0;
  const auto [stop, error] = std::from_chars(typed.data(), end, value);
  const auto* const unit = std::ranges::find(units, trim({stop, end}), &Unit::name);
  if (error != std::errc{} || unit == units.end() || !std::isfinite(value) || value < 0) {
    return std::nullopt;
  }
  return value * unit->factor;
}

std::optional<Duration> parse_duration(std::string_view text) {
  const auto ns = parse_quantity(
      text, {{"ns"}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"min", 60e9}});
  if (!ns || *ns > 1e18) return std::nullopt;
  return Duration{std::llround(*ns)};
}

std::string quote(std::string_view text) { return "'" + excerpt_of(text) + "'"; }

std::string list_of(std::span<const std::string_view> choices) {
  constexpr std::size_t kLongestList = 20;
  if (choices.size() > kLongestList) {
    return excerpt_of(choices[0]) + ", " + excerpt_of(choices[1]) + " ... " +
           excerpt_of(choices.back());
  }
  std::string list;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (i != 0) list += i + 1 == choices.size() ? " or " : ", ";
    list += excerpt_of(choices[i]);
  }
  return list;
}

std::string suggest(std::string_view text, std::span<const std::string_view> choices) {
  if (choices.empty()) return "there is none";
  // Comparing takes time in proportion to the length, and no choice is this long.
  constexpr std::size_t kLongestCompared = 70;
  const std::string typed = lower_case(text.substr(0, kLongestCompared));
  std::size_t to_beat = std::max<std::size_t>(2, typed.size() / 3) + 1;
  std::optional<std::string_view> nearest;
  for (const std::string_view choice : choices) {
    if (choice.size() >= typed.size() + to_beat) continue;
    const std::size_t distance = edit_distance(typed, lower_case(choice));
    if (distance >= to_beat) continue;
    to_beat = distance;
    nearest = choice;
  }
  return nearest ? "did you mean " + quote(*nearest) + "?" : "use " + list_of(choices);
}

}  // namespace ibemu
