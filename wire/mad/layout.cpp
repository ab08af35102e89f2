#include "wire/mad/layout.h"

#include <cassert>

namespace ibemu::wire {
namespace {

/// The whole bytes that a field touches, as one big-endian number.
struct Window {
  std::size_t first;
  std::size_t end;
  unsigned shift;
  std::uint64_t mask;

  Window(std::size_t offset, unsigned bits)
      : first(offset / 8),
        end(divide_rounding_up(offset + bits, 8)),
        shift(static_cast<unsigned>(8 * end - offset - bits)),
        mask(~std::uint64_t{0} >> (64 - bits) << shift) {}

  std::uint64_t load(Bytes bytes) const {
    assert(end <= bytes.size());
    std::uint64_t word = 0;
    for (std::size_t i = first; i < end; ++i) word = word << 8 | bytes[i];
    return word;
  }
};

}  // namespace

std::uint64_t load_bits(Bytes bytes, std::size_t offset, unsigned bits) {
  const Window window{offset, bits};
  return (window.load(bytes) & window.mask) >> window.shift;
}

void store_bits(MutableBytes bytes, std::size_t offset, unsigned bits, std::uint64_t value) {
  const Window window{offset, bits};
  std::uint64_t word = (window.load(bytes) & ~window.mask) | (value << window.shift & window.mask);
  for (std::size_t i = window.end; i-- > window.first; word >>= 8) {
    bytes[i] = static_cast<std::uint8_t>(word);
  }
}

}  // namespace ibemu::wire
