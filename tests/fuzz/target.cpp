#include "tests/fuzz/target.h"

#include <fstream>
#include <iterator>

#include "tests/fuzz/checks.h"

namespace ibemu::fuzz {
namespace {

std::vector<Target>& roster() {
  static std::vector<Target> all;
  return all;
}

}  // namespace

const std::vector<Target>& targets() { return roster(); }

bool enlist(const Target& target) noexcept {
  roster().push_back(target);
  return true;
}

Input sample(std::string_view path) {
  std::ifstream file{IBEMU_SOURCE_DIR "/" + std::string{path}, std::ios::binary};
  check(file.is_open(), "a sample file exists", path);
  return {std::istreambuf_iterator<char>{file}, {}};
}

}  // namespace ibemu::fuzz
