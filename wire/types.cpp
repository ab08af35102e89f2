#include "wire/types.h"

#include <array>
#include <cstdio>

namespace ibemu {

std::string to_string(Guid guid) {
  const auto group = [&](int shift) { return static_cast<unsigned>(guid.value >> shift & 0xFFFF); };
  std::array<char, 20> text{};
  std::snprintf(text.data(), text.size(), "%04x:%04x:%04x:%04x", group(48), group(32), group(16),
                group(0));
  return text.data();
}

std::string to_string(const Gid& gid) {
  return to_string(Guid{gid.prefix}) + ':' + to_string(gid.guid);
}

}  // namespace ibemu
