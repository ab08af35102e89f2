// A trunk passes over every byte at both ends, and a table alone would be slower than its media.
//
// A CRC is a remainder, so a block may be replaced by anything congruent to it. Folding multiplies
// a block by a power of x, modulo the polynomial, and adds it to the block that far ahead. That
// leaves a short message with the same CRC, for the table to finish.
#include <algorithm>
#include <array>
#include <bit>

#include "wire/crc.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace ibemu::wire {

namespace {

/// ISA-L has no CRC with this polynomial (0x100B, reflected).
constexpr std::array<std::uint16_t, 256> kVcrcTable = [] {
  std::array<std::uint16_t, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    unsigned crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc & 1) != 0 ? crc >> 1 ^ 0xD008 : crc >> 1;
    table[byte] = static_cast<std::uint16_t>(crc);
  }
  return table;
}();

std::uint16_t tabled_vcrc(Bytes covered) {
  unsigned crc = 0xFFFF;
  for (const std::uint8_t byte : covered) crc = crc >> 8 ^ kVcrcTable[(crc ^ byte) & 0xFF];
  return static_cast<std::uint16_t>(~crc);
}

#ifdef __x86_64__
constexpr std::size_t kBlock = sizeof(__m128i);
/// Four blocks at a time hide the multiplier's latency.
constexpr std::size_t kStride = 4 * kBlock;

/// x^exponent modulo x^16 + x^12 + x^3 + x + 1, with the highest power in the lowest bit.
consteval long long power_of_x(std::size_t exponent) {
  std::uint64_t remainder = 0x8000;
  while (exponent-- > 0) remainder = remainder >> 1 ^ ((remainder & 1) != 0 ? 0xD008 : 0);
  return std::bit_cast<long long>(remainder << 48);
}

__m128i load(Bytes bytes, std::size_t offset) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes.data() + offset));
}

/// Adds `block` to the one that lies `Distance` bytes after it.
template <std::size_t Distance>
[[gnu::target("pclmul")]] __m128i fold(__m128i block, __m128i onto) {
  // Each is one short, because a product of reflected numbers comes out shifted by one.
  const __m128i powers =
      _mm_set_epi64x(power_of_x(8 * Distance - 1), power_of_x(8 * Distance + 63));
  return _mm_clmulepi64_si128(block, powers, 0x00) ^ _mm_clmulepi64_si128(block, powers, 0x11) ^
         onto;
}

[[gnu::target("pclmul")]] std::uint16_t folded_vcrc(Bytes bytes) {
  const __m128i seed = _mm_cvtsi32_si128(0xFFFF);
  __m128i a = load(bytes, 0) ^ seed;
  __m128i b = load(bytes, kBlock);
  __m128i c = load(bytes, 2 * kBlock);
  __m128i d = load(bytes, 3 * kBlock);
  for (bytes = bytes.subspan(kStride); bytes.size() >= kStride; bytes = bytes.subspan(kStride)) {
    a = fold<kStride>(a, load(bytes, 0));
    b = fold<kStride>(b, load(bytes, kBlock));
    c = fold<kStride>(c, load(bytes, 2 * kBlock));
    d = fold<kStride>(d, load(bytes, 3 * kBlock));
  }
  __m128i sum = fold<kBlock>(fold<kBlock>(fold<kBlock>(a, b), c), d);
  for (; bytes.size() >= kBlock; bytes = bytes.subspan(kBlock)) {
    sum = fold<kBlock>(sum, load(bytes, 0));
  }
  // The seed is in the sum already, so this cancels the one that the table will add.
  std::array<std::uint8_t, 2 * kBlock> rest{};
  _mm_storeu_si128(reinterpret_cast<__m128i*>(rest.data()), sum ^ seed);
  std::copy_n(bytes.data(), bytes.size(), rest.data() + kBlock);
  return tabled_vcrc(Bytes{rest}.first(kBlock + bytes.size()));
}

#endif

}  // namespace

std::uint16_t vcrc(Bytes covered) {
#ifdef __x86_64__
  if (covered.size() >= kStride && __builtin_cpu_supports("pclmul")) return folded_vcrc(covered);
#endif
  return tabled_vcrc(covered);
}

}  // namespace ibemu::wire
