#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace ibemu::cli {

/// `text` with '?' for each control character, so that it cannot command the terminal.
std::string printable(std::string_view text);

/// Writes one line to standard error.
void complain(std::string_view message);

/// Says which sites have no share in a reply, if any.
void warn_of_missing_sites(const nlohmann::json& reply);

/// Rows of cells in aligned columns. The first row holds the headings.
using Table = std::vector<std::vector<std::string>>;
void print_table(const Table& table);

}  // namespace ibemu::cli
