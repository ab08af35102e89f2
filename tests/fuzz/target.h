// A fuzz target: a function that gives any bytes to the product and checks what comes of them.
// libFuzzer drives one in scripts/fuzz, and properties_test drives them all with seeded mutations.
#pragma once

#include <string>
#include <vector>

#include "wire/bytes.h"

namespace ibemu::fuzz {

using Input = std::vector<std::uint8_t>;

struct Target {
  std::string_view name;
  /// Valid inputs, for mutation to start from.
  std::vector<Input> (*seeds)();
  /// Aborts if a property fails. Returns whether the product acted on the input, and did not merely
  /// turn it away: that shows whether mutations still get past the first checks.
  bool (*run)(Bytes input);
  unsigned rounds;  ///< How many mutations properties_test tries.
};

/// Those that are linked into the program.
const std::vector<Target>& targets();
bool enlist(const Target& target) noexcept;

inline Input input_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }
inline Input input_of(std::string_view text) { return input_of(bytes_of(text)); }
inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A file of the source tree.
Input sample(std::string_view path);

}  // namespace ibemu::fuzz
