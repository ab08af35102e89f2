#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cli/view/server.h"

namespace ibemu::cli::web {

/// Decides who may see the page. Other users of the machine can reach a port on loopback, and so
/// can any page that the user's browser has open. So a request must carry a secret token, name
/// loopback as its host, and come from no other origin. It does not change once it is made, and
/// needs no lock.
class AccessControl {
 public:
  /// Makes up a random token.
  AccessControl();

  /// Returns the page's address. The token is the path's first part, so that relative links carry
  /// it. A cookie would go to every other port of the host too.
  std::string url(std::uint16_t port) const;

  /// Returns the response that refuses the request, or nothing if it is allowed.
  std::optional<Response> refusal(const Request& request) const;
  /// Returns what follows the token in an allowed request, without any query.
  std::string_view path_of(const Request& request) const;

 private:
  std::string prefix_;  ///< Has the form "/TOKEN/".
};

}  // namespace ibemu::cli::web
