#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace ibemu::cli {

struct Column {
  enum class Kind : std::uint8_t {
    kName,
    kNumber,  ///< Is aligned to the right.
    kCount,   ///< Is a number that may be rounded, as in "12.3M".
    kProse,   ///< May take several lines.
  };

  std::string heading;
  Kind kind = Kind::kName;
  /// Unless this is zero, the column may be left out. The one with the highest goes first.
  unsigned dispensability = 0;
};

/// Rows of cells in aligned columns.
struct Table {
  using Row = std::vector<std::string>;

  std::vector<Column> columns;
  std::vector<Row> rows;
};

/// Returns the table in lines of at most `width` columns, with its cells made printable. If that is
/// too narrow, it rounds counts, then wraps prose, then leaves columns out and says so, and as a
/// last resort wraps names.
std::string render_table(Table table, std::size_t width);

}  // namespace ibemu::cli
