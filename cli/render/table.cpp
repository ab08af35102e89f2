#include "cli/render/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "cli/render/text.h"

namespace ibemu::cli {
namespace {

using Kind = Column::Kind;
using Widths = std::vector<std::size_t>;

constexpr std::size_t kGap = 2;
constexpr std::size_t kNarrowestProse = 20;

std::string rounded(const std::string& digits) {
  constexpr std::string_view kPrefixes = "kMGTPE";
  if (digits.size() <= 5) return digits;
  const std::size_t thousands = (digits.size() - 1) / 3;
  const std::size_t whole = digits.size() - 3 * thousands;
  return fmt::format("{}{}{}{}", digits.substr(0, whole), whole < 3 ? "." : "",
                     digits.substr(whole, 3 - whole), kPrefixes.at(thousands - 1));
}

void round_counts(Table& table) {
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (table.columns[i].kind != Kind::kCount) continue;
    for (Table::Row& row : table.rows) row[i] = rounded(row[i]);
  }
}

Widths natural_widths(const Table& table) {
  Widths widths;
  for (const Column& column : table.columns) widths.push_back(column.heading.size());
  for (const Table::Row& row : table.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  return widths;
}

std::size_t excess(const Widths& widths, std::size_t width) {
  const std::size_t total = std::reduce(widths.begin(), widths.end(), kGap * (widths.size() - 1));
  return total - std::min(total, width);
}

Widths with_wrapped_prose(const Table& table, std::size_t width) {
  Widths widths = natural_widths(table);
  for (std::size_t i = 0; i < widths.size(); ++i) {
    if (table.columns[i].kind == Kind::kProse && widths[i] > kNarrowestProse)
      widths[i] -= std::min(excess(widths, width), widths[i] - kNarrowestProse);
  }
  return widths;
}

/// Leaves out columns until the rest fit, and returns the headings of those left out.
std::vector<std::string> leave_out_columns(Table& table, std::size_t width) {
  std::vector<std::string> headings;
  while (excess(with_wrapped_prose(table, width), width) != 0) {
    const auto spare = std::ranges::max_element(table.columns, {}, &Column::dispensability);
    if (spare->dispensability == 0) break;
    headings.push_back(spare->heading);
    for (Table::Row& row : table.rows) row.erase(row.begin() + (spare - table.columns.begin()));
    table.columns.erase(spare);
  }
  return headings;
}

void squeeze(Widths& widths, std::size_t width) {
  for (std::size_t over = excess(widths, width); over > 0; --over) {
    std::size_t& widest = *std::ranges::max_element(widths);
    if (widest > 2) --widest;
  }
}

std::string render_row(const std::vector<Column>& columns, const Widths& widths,
                       const Table::Row& row) {
  std::vector<std::vector<std::string>> cells;
  std::size_t height = 0;
  for (std::size_t i = 0; i < row.size(); ++i)
    height = std::max(height, cells.emplace_back(wrap(row[i], widths[i])).size());

  std::string text;
  for (std::size_t number = 0; number < height; ++number) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string part = number < cells[i].size() ? cells[i][number] : "";
      const std::string padding(widths[i] - width_of(part), ' ');
      const bool is_numeric = columns[i].kind == Kind::kNumber || columns[i].kind == Kind::kCount;
      line += (is_numeric ? padding + part : part + padding) + std::string(kGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

}  // namespace

std::string render_table(Table table, std::size_t width) {
  for (Table::Row& row : table.rows) std::ranges::transform(row, row.begin(), printable);
  if (excess(natural_widths(table), width) != 0) round_counts(table);
  const std::vector<std::string> left_out = leave_out_columns(table, width);
  Widths widths = with_wrapped_prose(table, width);
  squeeze(widths, width);

  Table::Row headings;
  for (const Column& column : table.columns) headings.push_back(column.heading);
  std::string text = render_row(table.columns, widths, headings);
  for (const Table::Row& row : table.rows) text += render_row(table.columns, widths, row);
  if (!left_out.empty())
    text += render_paragraph(fmt::format("(No room for {}.)", fmt::join(left_out, ", ")), width);
  return text;
}

}  // namespace ibemu::cli
