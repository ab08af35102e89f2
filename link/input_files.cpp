#include "link/input_files.h"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <fstream>

#include "fabric/topology/limits.h"
#include "fabric/topology/load.h"
#include "fabric/topology/parse.h"
#include "fabric/topology/text.h"
#include "link/error.h"

namespace ibemu::link {
namespace {

/// Stops a little past `limit`, which is enough for the reader to refuse it.
std::string read_file(const std::string& path, std::size_t limit, std::string_view what,
                      std::string_view advice = "") {
  std::ifstream file{path, std::ios::binary};
  std::string text;
  std::array<char, 65536> block;
  while (file && text.size() <= limit) {
    file.read(block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (file || file.eof()) return text;
  const int error = errno;
  throw Error(error, fmt::format("cannot read the {} {}: {}{}", what, fabric::quote(path),
                                 std::strerror(error), advice));
}

}  // namespace

fabric::Topology load_topology(const std::string& name) {
  if (fabric::names_generator(name)) return fabric::generate_topology(name);
  return fabric::parse_topology(read_file(name, fabric::kMaxTopologyFileBytes, "topology",
                                          "; use star:N, fat-tree:L,S,H, ring:N or a file"),
                                name);
}

fabric::Scenario load_scenario(const fabric::Topology& topology, const std::string& path) {
  if (path.empty()) return {};
  return fabric::parse_scenario(topology, read_file(path, fabric::kMaxScenarioBytes, "scenario"),
                                path);
}

}  // namespace ibemu::link
