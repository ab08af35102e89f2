#include "wire/causes/catalogue.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <string>

#include "wire/causes/placeholder.h"
#include "wire/causes/render.h"

namespace ibemu::causes {
namespace {

/// Gives every number of the line the same value, and leaves its other parts empty.
Cause example_of(const CatalogueEntry& line, std::uint64_t number) {
  using enum Format;
  Encoder encoder{line.id};
  std::string_view english = line.english;
  while (const auto placeholder = take_segment(english).placeholder) {
    const Format format = placeholder->format;
    if (format == kText || format == kName) {
      encoder.put_text("x");
    } else if (format == kCause || format == kDetail) {
      encoder.put_cause({});
    } else {
      encoder.put_number(format == kList ? 0 : number);
      if (format == kGid) encoder.put_number(number);
    }
  }
  return encoder.finish();
}

/// Returns how the docs show a placeholder.
std::string outline_of(const Placeholder& placeholder) {
  using enum Format;
  if (placeholder.format != kChoice) return placeholder.format < kDuration ? "N" : "…";
  std::string words{placeholder.option};
  if (words.starts_with('|')) return "[" + words.substr(1) + "]";
  std::ranges::replace(words, '|', '/');
  return words;
}

std::string row_for(const CatalogueEntry& line) {
  std::string row = "| `" + std::string{line.code} + "` | ";
  for (std::string_view english = line.english; !english.empty();) {
    const auto [words, placeholder] = take_segment(english);
    const bool follows_another = words.empty() && row.ends_with("…");
    row += words;
    if (placeholder && !follows_another) row += outline_of(*placeholder);
  }
  return row + " |";
}

std::set<std::string> rows_in_docs() {
  std::ifstream page{IBEMU_SOURCE_DIR "/docs/failure-codes.md"};
  std::set<std::string> rows;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("| `")) rows.insert(line);
  }
  return rows;
}

TEST(Catalogue, EveryCodeIsUniqueAndInSnakeCase) {
  std::set<std::string_view> codes{kUnknownCode};
  for (const CatalogueEntry& line : catalogue()) {
    if (line.code.empty()) continue;
    EXPECT_TRUE(codes.insert(line.code).second) << line.code;
    EXPECT_THAT(std::string{line.code}, testing::MatchesRegex("[a-z][a-z0-9]*(_[a-z0-9]+)*"));
  }
  EXPECT_GT(codes.size(), 150U);
}

TEST(Catalogue, EveryLineRendersWithAnyNumbersAndHasItsCode) {
  for (const CatalogueEntry& line : catalogue()) {
    SCOPED_TRACE(line.english);
    for (const std::uint64_t number : {0UL, 1UL, 255UL, 1UL << 63, UINT64_MAX}) {
      const Cause cause = example_of(line, number);
      ASSERT_EQ(Cause::parse(cause.bytes()), cause);
      EXPECT_EQ(render(cause).find_first_of("{|}"), std::string::npos);
      EXPECT_EQ(code_of(cause), line.code.empty() ? kUnknownCode : line.code);
    }
  }
}

TEST(Catalogue, TheDocsListExactlyTheCodesThatExist) {
  std::set<std::string> surplus = rows_in_docs();
  std::string missing;
  for (const CatalogueEntry& line : catalogue()) {
    if (!line.code.empty() && surplus.erase(row_for(line)) == 0) missing += row_for(line) + "\n";
  }
  EXPECT_TRUE(missing.empty()) << "docs/failure-codes.md needs these rows:\n" << missing;
  EXPECT_THAT(surplus, testing::IsEmpty()) << "A code that has been released must not change.";
}

}  // namespace
}  // namespace ibemu::causes
