// Reading text files as editors and terminals leave them. Each function throws LineError.
#pragma once

#include "topology/files/yaml_value.h"

namespace ibemu {

/// Refuses text that is longer than `limit` bytes. The message gives the limit in whole MiB, and
/// calls the file `kind`.
void check_size(std::string_view text, std::size_t limit, std::string_view kind);

/// Splits UTF-8 text into lines, which borrow from it. A byte order mark is skipped.
std::vector<std::string_view> lines_of(std::string_view text);

/// Parses the lines as YAML. It accepts tabs and no-break spaces as indentation, and skips Markdown
/// fences and shell prompts.
YamlValue load_yaml(std::span<const std::string_view> lines);

}  // namespace ibemu
