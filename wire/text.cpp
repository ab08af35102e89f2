#include "wire/text.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace ibemu {
namespace {

std::string decimal_text(double value, std::chars_format format, int precision) {
  std::array<char, 32> digits;
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, format, precision).ptr};
}

}  // namespace

std::string_view shorten(std::string_view text, std::size_t size) {
  const auto continues_character = [](unsigned char byte) { return (byte & 0xC0) == 0x80; };
  while (size > 0 && size < text.size() && continues_character(text[size])) --size;
  return text.substr(0, size);
}

std::string excerpt_of(std::string_view text) {
  constexpr std::size_t kLongest = 70;
  std::string excerpt{shorten(text, kLongest)};
  std::ranges::replace(excerpt, '\t', ' ');
  std::ranges::replace_if(
      excerpt, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return text.size() > kLongest ? excerpt + "..." : excerpt;
}

std::string duration_text(Duration duration) {
  auto value = static_cast<double>(duration.count());
  for (const char* unit : {" ns", " us", " ms", " s"}) {
    if (value < 999.5) return decimal_text(value, std::chars_format::general, 3) + unit;
    value /= 1000;
  }
  return decimal_text(value * 1000, std::chars_format::fixed, 0) + " s";
}

}  // namespace ibemu
