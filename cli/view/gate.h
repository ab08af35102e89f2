#pragma once

#include "cli/view/server.h"

namespace ibemu::cli::web {

/// Decides who may see the page. Other users of the machine can reach a port on loopback, and so
/// can any page that the user's browser has open.
class Gate {
 public:
  /// Makes up a token.
  Gate();

  /// The token is the path's first part, so that the page's relative links carry it. A cookie would
  /// go to every other port of the host too.
  std::string url(std::uint16_t port) const;

  /// Nothing if the request may pass.
  std::optional<Response> refusal(const Request& request) const;
  /// Of a request that may pass: what follows the token, without any query.
  std::string_view path_of(const Request& request) const;

 private:
  std::string prefix_;  ///< "/TOKEN/".
};

}  // namespace ibemu::cli::web
