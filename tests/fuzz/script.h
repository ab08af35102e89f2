// An input as a series of steps, for targets that have state. A mark divides them, and not lengths,
// so that a mutation which inserts or erases bytes leaves the other steps as they were.
#pragma once

#include "tests/fuzz/target.h"

namespace ibemu::fuzz {

struct Step {
  std::uint8_t code = 0;
  Bytes bytes;

  /// `Action` is an enumeration that ends in kCount.
  template <typename Action>
  Action action() const {
    return static_cast<Action>(code % static_cast<unsigned>(Action::kCount));
  }
  /// Takes a byte off the front, or gives zero if none is left.
  std::uint8_t take();
};

/// The first `most` of them.
std::vector<Step> steps_of(Bytes input, std::size_t most);

/// Writes a seed.
struct Script {
  template <typename Action>
  void add(Action action, std::initializer_list<std::uint8_t> arguments = {}, Bytes rest = {}) {
    add_step(static_cast<std::uint8_t>(action), {arguments.begin(), arguments.size()}, rest);
  }
  void add_step(std::uint8_t code, Bytes arguments, Bytes rest);

  Input input;
};

}  // namespace ibemu::fuzz
