#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace ibemu::pinning {

/// The addresses from `start` up to, but not including, `end`.
struct Range {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  bool empty() const { return end <= start; }
  std::uint64_t size() const { return end - start; }
  bool contains(std::uint64_t address) const { return start <= address && address < end; }
  Range intersection(Range other) const {
    return {std::max(start, other.start), std::min(end, other.end)};
  }
  bool overlaps(Range other) const { return !intersection(other).empty(); }
};

inline std::uint64_t page_size() { return static_cast<std::uint64_t>(getpagesize()); }
inline std::uint64_t page_floor(std::uint64_t address) { return address & ~(page_size() - 1); }
inline std::uint64_t page_ceiling(std::uint64_t address) {
  return page_floor(address + page_size() - 1);
}

/// Returns the whole pages that hold the bytes.
inline Range pages_of(std::uint64_t address, std::uint64_t length) {
  return {page_floor(address), page_ceiling(address + length)};
}

}  // namespace ibemu::pinning
