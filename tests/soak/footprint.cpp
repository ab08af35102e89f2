#include "tests/soak/footprint.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

namespace ibemu::test {

Footprint Footprint::of(pid_t pid) {
  const std::filesystem::path process = "/proc/" + std::to_string(pid);
  Footprint footprint;
  std::ifstream summary{process / "smaps_rollup"};
  for (std::string word; summary >> word;) {
    if (word == "Anonymous:") summary >> footprint.private_kib;
  }
  footprint.descriptors = std::distance(std::filesystem::directory_iterator{process / "fd"}, {});
  std::ifstream maps{process / "maps"};
  for (std::string line; std::getline(maps, line);) {
    if (line.find("memfd:") != std::string::npos) ++footprint.shared_mappings;
  }
  return footprint;
}

Footprint Footprint::floor_of(std::span<const Footprint> readings) {
  const auto least = [&](long Footprint::* field) {
    return std::ranges::min(readings, {}, field).*field;
  };
  return {least(&Footprint::private_kib), least(&Footprint::descriptors),
          least(&Footprint::shared_mappings)};
}

}  // namespace ibemu::test
