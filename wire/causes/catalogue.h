// All catalogues as one table, for code that reads causes.
#pragma once

#include <span>
#include <string_view>

#include "wire/causes/cause.h"

namespace ibemu::causes {

struct CatalogueEntry {
  LineId id{};
  std::string_view code;  ///< It is empty for a phrase.
  std::string_view english;
};

/// Returns every line, in the order of the .def files.
std::span<const CatalogueEntry> catalogue();
/// Returns null if there is no such line.
const CatalogueEntry* find_line(LineId id);

}  // namespace ibemu::causes
