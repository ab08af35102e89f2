#include "cli/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ibemu::cli {

std::string printable(std::string_view text) {
  std::string safe{text};
  std::ranges::replace_if(safe, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return safe;
}

void complain(std::string_view message) {
  std::fputs(fmt::format("ibemu: {}\n", printable(message)).c_str(), stderr);
}

void warn_of_missing_sites(const nlohmann::json& reply) {
  for (const nlohmann::json& site : reply.value("sites", nlohmann::json::array())) {
    if (!site.at("reachable"))
      complain("warning: site " + site.at("name").get<std::string>() + " cannot be reached");
  }
}

void print_table(const Table& table) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("{:{}}  ", printable(row[i]), widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

}  // namespace ibemu::cli
