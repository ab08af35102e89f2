#include "tests/fuzz/checks.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <iostream>

namespace ibemu::fuzz {
namespace {

constexpr std::size_t kLongestRefusal = 1000;

/// Whether each UTF-8 sequence is as long as its first byte says.
bool has_whole_characters(std::string_view text) {
  int owed = 0;
  for (const unsigned char byte : text) {
    const int ones = std::countl_one(byte);
    if ((ones == 1) != (owed > 0)) return false;
    owed = ones == 1 ? owed - 1 : std::max(ones - 1, 0);
  }
  return owed == 0;
}

}  // namespace

void check(bool holds, std::string_view property, std::string_view evidence) {
  if (holds) return;
  std::cerr << "This property fails: " << property << '\n' << evidence << '\n';
  std::abort();
}

void check_refusal(std::string_view message, std::string_view input) {
  check(!message.empty() && message.size() <= kLongestRefusal, "a refusal is short", message);
  check(std::ranges::none_of(message, [](unsigned char c) { return std::iscntrl(c) != 0; }),
        "a refusal is one line, with no control characters", message);
  check(has_whole_characters(message) || !has_whole_characters(input),
        "a refusal cuts no character in two", message);
  for (const std::string_view start : {"[json.", "basic_string", "vector::", "map::", "std::"}) {
    check(!message.starts_with(start), "a refusal is not a library's exception", message);
  }
}

void check_refusal_of_file(std::string_view message, std::string_view input) {
  check_refusal(message, input);
  check(message.starts_with(kFileName), "a refusal names the file", message);
  const std::string_view place = message.substr(kFileName.size() + 1);
  if (place.starts_with(' ')) return;
  std::ptrdiff_t line = 0;
  std::from_chars(place.data(), place.data() + place.size(), line);
  // What is found wanting at the end of the file is on the line after the last.
  const auto most = std::ranges::count_if(input, [](char c) { return c == '\n' || c == '\r'; }) + 2;
  check(line >= 1 && line <= most, "a refusal names a line of the file", message);
}

}  // namespace ibemu::fuzz
