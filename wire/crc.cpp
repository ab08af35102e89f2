#include "wire/crc.h"

#include <isa-l/crc.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <array>

#include "wire/headers.h"

namespace ibemu::wire {
namespace {

constexpr std::size_t kBthVariantByte = 4;
constexpr std::size_t kGrhHopLimit = 7;

/// Holds the masked copy of the headers, and all of a small packet, which then takes one CRC call.
using Head = std::array<std::uint8_t, 128>;

void mask_variant_fields(Head& head, bool has_grh) {
  if (!has_grh) {
    head[0] |= 0xF0;  // This masks the VL. Unlike in RoCE, the rest of the LRH is covered.
    head[Lrh::kSize + kBthVariantByte] = 0xFF;
    return;
  }
  std::fill_n(head.begin(), Lrh::kSize, 0xFF);
  head[Lrh::kSize] |= 0x0F;  // This masks TClass and FlowLabel, which follow the version.
  std::fill_n(head.begin() + Lrh::kSize + 1, 3, 0xFF);
  head[Lrh::kSize + kGrhHopLimit] = 0xFF;
  head[Lrh::kSize + Grh::kSize + kBthVariantByte] = 0xFF;
}

#ifdef __x86_64__
[[gnu::target("avx")]] void clear_upper_halves() { _mm256_zeroupper(); }
#endif

/// ISA-L 2.30 returns with the upper halves of the vector registers in use. Intel's CPUs then take
/// some 200 ns over each change between SSE and AVX code, which is most of a small packet's time.
void clear_vectors_after_isal() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx")) clear_upper_halves();
#endif
}

}  // namespace

std::uint32_t crc32(Bytes bytes, std::uint32_t so_far) {
  const std::uint32_t crc = crc32_gzip_refl(so_far, bytes.data(), bytes.size());
  clear_vectors_after_isal();
  return crc;
}

std::uint32_t icrc(Bytes covered, bool has_grh) {
  Head head;
  const std::size_t head_size = std::min(covered.size(), head.size());
  std::copy_n(covered.begin(), head_size, head.begin());
  mask_variant_fields(head, has_grh);

  const std::uint32_t crc = crc32(Bytes{head}.first(head_size));
  const Bytes rest = covered.subspan(head_size);
  return rest.empty() ? crc : crc32(rest, crc);
}

}  // namespace ibemu::wire
