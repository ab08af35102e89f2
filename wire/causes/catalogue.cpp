#include "wire/causes/catalogue.h"

#include <algorithm>
#include <array>

#include "wire/causes/line.h"

namespace ibemu::causes {
namespace {

#pragma push_macro("IBEMU_PHRASE")
#pragma push_macro("IBEMU_CAUSE")
#undef IBEMU_PHRASE
#undef IBEMU_CAUSE
#define IBEMU_PHRASE(enumerator, english) {id_of(#enumerator), "", english},
#define IBEMU_CAUSE(enumerator, code, english) {id_of(#enumerator), code, english},
constexpr auto kCatalogue = std::to_array<CatalogueEntry>({
#include "wire/causes/common.def"
#include "wire/causes/daemon.def"
#include "wire/causes/fabric.def"
#include "wire/causes/provider.def"
#include "wire/causes/transport.def"
});
#pragma pop_macro("IBEMU_CAUSE")
#pragma pop_macro("IBEMU_PHRASE")

/// Each line's id and its position in the catalogue, sorted.
constexpr auto kPositions = [] {
  std::array<std::pair<LineId, std::uint32_t>, kCatalogue.size()> positions{};
  for (std::uint32_t i = 0; i < kCatalogue.size(); ++i) positions[i] = {kCatalogue[i].id, i};
  std::ranges::sort(positions);
  return positions;
}();
constexpr auto kIdOf = &std::pair<LineId, std::uint32_t>::first;
static_assert(kPositions.front().first != LineId{} &&
                  std::ranges::adjacent_find(kPositions, {}, kIdOf) == kPositions.end(),
              "two lines have the same enumerator, or the same hash of it");

}  // namespace

std::span<const CatalogueEntry> catalogue() { return kCatalogue; }

const CatalogueEntry* find_line(LineId id) {
  const auto found = std::ranges::lower_bound(kPositions, id, {}, kIdOf);
  return found != kPositions.end() && found->first == id ? &kCatalogue[found->second] : nullptr;
}

}  // namespace ibemu::causes
