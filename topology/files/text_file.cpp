#include "topology/files/text_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "topology/limits.h"
#include "topology/text.h"

namespace ibemu {
namespace {

/// This is twice the lines of the largest subnet's dump. It bounds the memory that blank lines
/// take.
constexpr std::size_t kMaxLines = 2'000'000;

/// YAML forbids tabs as indentation, but editors insert them. With stops every two columns, what
/// follows "- " lines up with the next level.
std::string join_without_tabs(std::span<const std::string_view> lines) {
  std::string text;
  for (const std::string_view line : lines) {
    const std::size_t start = text.size();
    // Such lines get copied along with the YAML, from a page of Markdown or from a terminal.
    const bool is_frame = line.starts_with("```") || line.starts_with("$ ");
    for (const char character : is_frame ? std::string_view{} : line) {
      if (character == '\t') {
        text.append(2 - (text.size() - start) % 2, ' ');
      } else if (character == '\xA0' && text.ends_with('\xC2')) {
        text.back() = ' ';  // Text from a web page can have no-break spaces.
      } else if (character != '\r') {
        text += character;
      }
    }
    text += '\n';
  }
  return text;
}

/// Each value costs the YAML library some hundred bytes before it reports the first, so this
/// estimates their number beforehand, from the characters that can start one. check_yaml_size()
/// counts exactly, but only what the library has finished scanning.
void check_value_count(std::string_view yaml) {
  std::size_t marks = 0;
  char previous = 0;
  for (const char character : yaml) {
    const bool starts_item = character == ' ' && (previous == '-' || previous == '?');
    if (starts_item || std::string_view{",[{\n"}.find(character) != std::string_view::npos) ++marks;
    previous = character;
  }
  if (marks <= kMaxYamlValues) return;
  throw LineError(
      0, fmt::format("it has more than {} values and lines, the limit for YAML", kMaxYamlValues));
}

}  // namespace

void check_size(std::string_view text, std::size_t limit, std::string_view kind) {
  if (text.size() <= limit) return;
  throw LineError(0, fmt::format("it is larger than {} MiB, the limit for {}", limit >> 20, kind));
}

std::vector<std::string_view> lines_of(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw LineError(0, "it is not UTF-8 text; if it is UTF-16 or compressed, convert it first");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  if (std::cmp_greater(std::ranges::count(text, line_end), kMaxLines)) {
    throw LineError(0, fmt::format("it has more than {} lines, the limit", kMaxLines));
  }
  return split(text, line_end);
}

YamlValue load_yaml(std::span<const std::string_view> lines) {
  const std::string yaml = join_without_tabs(lines);
  check_value_count(yaml);
  return YamlValue::load(yaml);
}

}  // namespace ibemu
