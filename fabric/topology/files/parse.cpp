#include "fabric/topology/parse.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "fabric/topology/files/draft.h"
#include "fabric/topology/limits.h"
#include "fabric/topology/text.h"

namespace ibemu::fabric {
namespace {

/// Twice what the largest subnet's dump has. It bounds the memory that a file of blank lines takes.
constexpr std::size_t kMaxLines = 2'000'000;

bool is_blank_or_comment(std::string_view line) {
  return trim(line).empty() || trim(line).starts_with('#');
}

/// Such as "version: 1", "cables:" or "---".
bool starts_yaml(std::string_view line) {
  line = trim(line);
  const auto key =
      static_cast<std::size_t>(std::ranges::find_if_not(line, is_name_character) - line.begin());
  return line.starts_with("---") || line.starts_with("%YAML") || line.starts_with('{') ||
         line.starts_with('"') || (key != 0 && trim(line.substr(key)).starts_with(':'));
}

/// What a terminal shows around a dump: a prompt, the command, or the warnings of rdma-core's
/// tools.
bool is_terminal_text(std::string_view line) {
  if (line.starts_with("```") || line.starts_with("ibwarn:") || line.starts_with("[sudo]"))
    return true;
  if (starts_yaml(line) || is_net_file_line(line) || line.find_first_of(" \t-") == 0) return false;
  // Past a quote or '=', '#' starts the comment of a mistyped record, which must not be lost.
  const std::string start = std::string(trim(line.substr(0, line.find_first_of("\"=")))) + ' ';
  constexpr std::array kSigns{"$ ", "# ", "% ", "> ", "ibnetdiscover"};
  return std::ranges::any_of(
      kSigns, [&](const char* sign) { return start.find(sign) != std::string::npos; });
}

/// Blanks terminal text from one end on, and returns the first line of real content.
template <typename Iterator>
Iterator skip_terminal_text(Iterator line, const Iterator& end) {
  for (; line != end && (is_blank_or_comment(*line) || is_terminal_text(*line)); ++line) *line = {};
  return line;
}

/// YAML forbids tabs as indentation, but editors insert them. With stops every two columns, what
/// follows "- " lines up with the next level.
std::string join_without_tabs(std::span<const std::string_view> lines) {
  std::string text;
  for (const std::string_view line : lines) {
    const std::size_t start = text.size();
    for (const char character : line) {
      if (character == '\t') {
        text.append(2 - (text.size() - start) % 2, ' ');
      } else if (character == '\xA0' && text.ends_with('\xC2')) {
        text.back() = ' ';  // A no-break space, from a web page.
      } else if (character != '\r') {
        text += character;
      }
    }
    text += '\n';
  }
  return text;
}

/// Such as "CA 134 1 0x7cfe9003003b4bde 4x EDR - SW ...".
bool is_ports_report(std::string_view line) {
  const std::string start = lower_case(trim(trim(line).substr(0, 3)));
  return (start == "ca" || start == "sw" || start == "rt") &&
         line.find('\'') != std::string_view::npos;
}

void check_size(std::string_view text, std::size_t limit, std::string_view kind) {
  if (text.size() <= limit) return;
  throw LineError(0, fmt::format("it is larger than {} MiB, the limit for {}", limit >> 20, kind));
}

/// Each value costs the YAML library some hundred bytes before we see the first, so they are
/// counted beforehand, generously, by the marks that can start one.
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

Topology parse(std::string_view text) {
  check_size(text, kMaxTopologyFileBytes, "a topology file");
  if (text.find('\0') != std::string_view::npos) {
    throw LineError(0, "it is not UTF-8 text; if it is UTF-16 or compressed, convert it first");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  if (static_cast<std::size_t>(std::ranges::count(text, line_end)) > kMaxLines) {
    throw LineError(0, fmt::format("it has more than {} lines, the limit", kMaxLines));
  }
  std::vector<std::string_view> lines = split(text, line_end);

  const auto first = skip_terminal_text(lines.begin(), lines.end());
  if (first == lines.end()) throw LineError(0, "there is no switch or node in it");
  skip_terminal_text(lines.rbegin(), lines.rend());
  if (starts_yaml(*first)) {
    check_size(text, kMaxYamlBytes, "YAML");
    const std::string yaml = join_without_tabs(lines);
    check_value_count(yaml);
    return read_yaml(yaml);
  }
  const auto number = static_cast<LineNumber>(first - lines.begin() + 1);
  if (is_ports_report(*first)) {
    throw LineError(number,
                    "this is the output of 'ibnetdiscover -p', which lacks the adapters' node "
                    "GUIDs and port counts; run ibnetdiscover without -p");
  }
  if (std::ranges::none_of(lines, is_net_file_line)) {
    throw LineError(number, quote(trim(*first)) +
                                " starts neither ibemu's YAML ('version: 1'), nor ibnetdiscover's "
                                "output, nor an ibsim net file");
  }
  return read_net_file(lines);
}

}  // namespace

Topology parse_topology(std::string_view text, std::string_view file_name) {
  try {
    return parse(text);
  } catch (const LineError& error) {
    const std::string line = error.line() == 0 ? "" : fmt::format(":{}", error.line());
    throw TopologyError(fmt::format("{}{}: {}", file_name, line, error.what()));
  }
}

}  // namespace ibemu::fabric
