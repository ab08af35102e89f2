#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "wire/ip_address.h"

namespace ibemu::os {

/// A process's network namespace, which it reports so that rdma_cm can find it by its addresses.
struct Network {
  /// The calling process's own. What cannot be found out is left empty.
  static Network current();
  /// Reads what text() wrote, and throws an Error if it is anything else.
  static Network parse(std::string_view text);
  /// The fields, with a space between each two.
  std::string text() const;

  std::string id;         ///< The machine's boot ID and the namespace's inode.
  std::string interface;  ///< The one that leads out, or else "lo".
  std::vector<IpAddress> addresses;
};

}  // namespace ibemu::os
