// The VCRC, by carry-less multiplication where the CPU has it. An unencrypted trunk computes it
// over every byte at both ends, and a table alone would be slower than the trunk's medium.
//
// A CRC is a remainder, so a block may be replaced by anything congruent to it. Folding multiplies
// a block by a power of x, modulo the polynomial, and adds it to the block that far ahead. That
// leaves a short message with the same CRC, for the table to finish.
#include <algorithm>
#include <array>
#include <cstring>

#include "wire/crc.h"

// IBEMU_FOLDS marks the functions that multiply without carries. It is defined only on
// architectures that may have such an instruction.
#if defined(__x86_64__)
#include <immintrin.h>
#define IBEMU_FOLDS [[gnu::target("pclmul")]]
#elif defined(__AARCH64EL__)
#include <arm_neon.h>
#include <sys/auxv.h>
#define IBEMU_FOLDS [[gnu::target("+crypto")]]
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

#ifdef IBEMU_FOLDS
using Block [[gnu::vector_size(16)]] = std::uint64_t;

#ifdef __x86_64__
bool can_fold() { return __builtin_cpu_supports("pclmul"); }

IBEMU_FOLDS Block sum_of_products(Block a, Block b) {
  return Block(_mm_clmulepi64_si128(__m128i(a), __m128i(b), 0x00) ^
               _mm_clmulepi64_si128(__m128i(a), __m128i(b), 0x11));
}
#else
bool can_fold() { return (getauxval(AT_HWCAP) & HWCAP_PMULL) != 0; }

IBEMU_FOLDS Block sum_of_products(Block a, Block b) {
  return vreinterpretq_u64_p128(vmull_p64(a[0], b[0])) ^
         vreinterpretq_u64_p128(vmull_high_p64(vreinterpretq_p64_u64(a), vreinterpretq_p64_u64(b)));
}
#endif

constexpr std::size_t kBlock = sizeof(Block);
/// Four blocks at a time hide the multiplier's latency.
constexpr std::size_t kStride = 4 * kBlock;

/// Returns x^exponent modulo x^16 + x^12 + x^3 + x + 1, with the highest power in the lowest bit.
consteval std::uint64_t power_of_x(std::size_t exponent) {
  std::uint64_t remainder = 0x8000;
  while (exponent-- > 0) remainder = remainder >> 1 ^ ((remainder & 1) != 0 ? 0xD008 : 0);
  return remainder << 48;
}

Block load(Bytes bytes, std::size_t offset) {
  Block block;
  std::memcpy(&block, bytes.data() + offset, sizeof block);
  return block;
}

/// Adds `block` to the one that lies `Distance` bytes after it.
template <std::size_t Distance>
IBEMU_FOLDS Block fold(Block block, Block onto) {
  // Each exponent is one too small, because a product of reflected numbers comes out shifted by
  // one.
  constexpr Block kPowers{power_of_x(8 * Distance + 63), power_of_x(8 * Distance - 1)};
  return sum_of_products(block, kPowers) ^ onto;
}

IBEMU_FOLDS std::uint16_t folded_vcrc(Bytes bytes) {
  constexpr Block kSeed{0xFFFF, 0};
  Block a = load(bytes, 0) ^ kSeed;
  Block b = load(bytes, kBlock);
  Block c = load(bytes, 2 * kBlock);
  Block d = load(bytes, 3 * kBlock);
  for (bytes = bytes.subspan(kStride); bytes.size() >= kStride; bytes = bytes.subspan(kStride)) {
    a = fold<kStride>(a, load(bytes, 0));
    b = fold<kStride>(b, load(bytes, kBlock));
    c = fold<kStride>(c, load(bytes, 2 * kBlock));
    d = fold<kStride>(d, load(bytes, 3 * kBlock));
  }
  Block sum = fold<kBlock>(fold<kBlock>(fold<kBlock>(a, b), c), d);
  for (; bytes.size() >= kBlock; bytes = bytes.subspan(kBlock)) {
    sum = fold<kBlock>(sum, load(bytes, 0));
  }
  // The seed is in the sum already, so this cancels the one that the table will add.
  sum ^= kSeed;
  std::array<std::uint8_t, 2 * kBlock> rest{};
  std::memcpy(rest.data(), &sum, sizeof sum);
  std::copy_n(bytes.data(), bytes.size(), rest.data() + kBlock);
  return tabled_vcrc(Bytes{rest}.first(kBlock + bytes.size()));
}

#endif

}  // namespace

std::uint16_t vcrc(Bytes covered) {
#ifdef IBEMU_FOLDS
  if (covered.size() >= kStride && can_fold()) return folded_vcrc(covered);
#endif
  return tabled_vcrc(covered);
}

}  // namespace ibemu::wire
