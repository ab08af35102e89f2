#include "tests/fuzz/mutation.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "tests/sim/random.h"

namespace ibemu::fuzz {
namespace {

using namespace std::string_view_literals;
using sim::Random;

/// Fields at their bounds, in binary and in text, and the punctuation of YAML and JSON.
constexpr std::array kSplinters{"\0"sv,   "\0\0\0\0"sv,
                                "\x7F"sv, "\x80"sv,
                                "\xFF"sv, "\xFF\xFF\xFF\xFF"sv,
                                "0"sv,    "-1"sv,
                                "255"sv,  "65536"sv,
                                "1e99"sv, "\n"sv,
                                "µ"sv,    "\\n"sv,
                                "\""sv,   ","sv,
                                "["sv,    "{"sv,
                                "}"sv,    ": "sv,
                                "&a "sv,  "99999999999999999999"sv,
                                "*a"sv};

Bytes piece_of(Bytes whole, Random& random) {
  const Bytes tail = whole.subspan(random.between(0, whole.size()));
  const std::size_t most = std::size_t{1} << random.between(0, 9);
  return tail.first(random.between(0, std::min(most, tail.size())));
}

void replace(Input& input, std::size_t at, std::size_t count, Bytes with) {
  const auto place = input.begin() + static_cast<std::ptrdiff_t>(at);
  const auto end = place + static_cast<std::ptrdiff_t>(std::min(count, input.size() - at));
  input.insert(input.erase(place, end), with.begin(), with.end());
}

/// Which keeps text well formed, as few other changes do.
void change_next_digit(MutableBytes bytes, Random& random) {
  const auto digit = std::ranges::find_if(bytes, [](std::uint8_t c) { return std::isdigit(c); });
  if (digit != bytes.end()) *digit = static_cast<std::uint8_t>(random.between('0', '9'));
}

void mutate(Input& input, const std::vector<Input>& originals, Random& random) {
  const std::size_t at = random.between(0, input.size() - 1);
  const Bytes splinter = bytes_of(random.pick(kSplinters));
  const Bytes piece = piece_of(random.pick(originals), random);
  switch (random.between(0, 6)) {
    case 0:
      input[at] ^= 1U << random.between(0, 7);
      return;
    case 1:
      input[at] = static_cast<std::uint8_t>(random.next());
      return;
    case 2:
      return change_next_digit(std::span{input}.subspan(at), random);
    case 3:
      return replace(input, at, splinter.size(), splinter);
    case 4:
      return replace(input, at, 0, splinter);
    case 5:
      return replace(input, at, 0, piece);
    default:
      return replace(input, at, piece.size(), {});
  }
}

}  // namespace

Input mutation_of(const std::vector<Input>& originals, std::uint64_t seed) {
  Random random{seed};
  Input input = random.pick(originals);
  for (auto left = 1U << random.between(0, 3); left > 0 && !input.empty(); --left) {
    mutate(input, originals, random);
  }
  return input;
}

}  // namespace ibemu::fuzz
