#include "tests/fuzz/script.h"

#include <algorithm>

namespace ibemu::fuzz {
namespace {

constexpr std::string_view kEndOfStep = "<;>\n";

}  // namespace

std::uint8_t Step::take() {
  if (bytes.empty()) return 0;
  const std::uint8_t first = bytes.front();
  bytes = bytes.subspan(1);
  return first;
}

std::vector<Step> steps_of(Bytes input, std::size_t most) {
  std::vector<Step> steps;
  while (!input.empty() && steps.size() < most) {
    const std::size_t size = std::min(text_of(input).find(kEndOfStep), input.size());
    if (size != 0) steps.push_back({input.front(), input.subspan(1, size - 1)});
    input = input.subspan(std::min(size + kEndOfStep.size(), input.size()));
  }
  return steps;
}

void Script::add_step(std::uint8_t code, Bytes arguments, Bytes rest) {
  input.push_back(code);
  for (const Bytes part : {arguments, rest, bytes_of(kEndOfStep)}) {
    std::ranges::copy(part, std::back_inserter(input));
  }
}

}  // namespace ibemu::fuzz
