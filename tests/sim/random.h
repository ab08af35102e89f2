#pragma once

#include <cstdint>
#include <random>

namespace ibemu::sim {

/// Random numbers that are the same for a seed everywhere, as the standard's distributions are not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t next() { return engine_(); }
  /// Both ends of the range are included.
  std::uint64_t between(std::uint64_t low, std::uint64_t high) {
    return low + next() % (high - low + 1);
  }
  const auto& pick(const auto& choices) { return choices[between(0, choices.size() - 1)]; }
  bool chance(double probability) {
    return static_cast<double>(next() >> 11) < probability * 0x1p53;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace ibemu::sim
