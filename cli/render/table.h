#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ibemu::cli {

struct Column {
  enum class Kind : std::uint8_t {
    kName,
    kNumber,  ///< Aligned to the right.
    kCount,   ///< A number that may be rounded, as in "12.3M".
    kProse,   ///< May take several lines.
  };

  std::string heading;
  Kind kind = Kind::kName;
  /// Unless this is zero, the column may be left out. The highest goes first.
  unsigned dispensability = 0;
};

/// Rows of cells in aligned columns.
struct Table {
  using Row = std::vector<std::string>;

  std::vector<Column> columns;
  std::vector<Row> rows;
};

/// Where standard output is too narrow, it rounds counts, then wraps prose, then leaves columns out
/// and says so, and as a last resort wraps names.
void print_table(Table table);

}  // namespace ibemu::cli
