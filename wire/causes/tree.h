// A cause taken apart, for the code in this folder that checks, compares or renders one.
#pragma once

#include <string_view>
#include <vector>

#include "wire/bytes.h"
#include "wire/causes/catalogue.h"
#include "wire/causes/placeholder.h"

namespace ibemu::causes {

struct Tree;

/// The placeholder's format says which members are used.
struct Argument {
  Placeholder placeholder;
  std::uint64_t number = 0;
  std::uint64_t guid = 0;  ///< The second half of a GID.
  std::string_view text;   ///< It points into the cause.
  std::vector<Tree> parts;
};

struct Tree {
  const CatalogueEntry* line = nullptr;  ///< It is null for an empty cause.
  std::vector<Argument> arguments;
};

/// The cause must outlive the tree.
Tree tree_of(const Cause& cause);
/// Returns whether the bytes are those of a cause that is not nested absurdly deep.
bool is_well_formed(Bytes bytes);

}  // namespace ibemu::causes
