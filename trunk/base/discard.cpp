#include "trunk/base/discard.h"

namespace ibemu::trunk {

std::string_view name_of(Discard reason) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"foreign", "malformed", "wrong_version", "unencrypted", "wrong_key", "wrong_fabric",
       "wrong_cable", "unconfirmed", "forged", "replayed", "stale", "late", "lost", "send_failed",
       "incomplete", "bad_vcrc"});
  static_assert(kNames.size() == kDiscardCount);
  return kNames.at(static_cast<std::size_t>(reason));
}

}  // namespace ibemu::trunk
