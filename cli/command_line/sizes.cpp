#include "cli/command_line/sizes.h"

#include <CLI/CLI.hpp>

#include "topology/text.h"

namespace ibemu::cli {

std::optional<std::uint64_t> parse_size(const std::string& size) try {
  // A negative size would wrap round to one that is never reached.
  if (size.find('-') != std::string::npos) return std::nullopt;
  std::string bytes = without_leading_zeros(size);
  CLI::AsSizeValue(/*kb_is_1000=*/false)(bytes);
  return parse_number(bytes);
} catch (const CLI::ValidationError&) {
  return std::nullopt;
}

}  // namespace ibemu::cli
