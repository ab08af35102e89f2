#include "cli/view/access_control.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "os/file_descriptor.h"
#include "topology/text.h"

namespace ibemu::cli::web {
namespace {

std::string random_token() {
  std::array<std::uint8_t, 16> bytes;
  os::checked(getentropy(bytes.data(), bytes.size()), "cannot make up a token");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

/// Takes as long whichever character differs.
bool starts_with_secret(std::string_view text, std::string_view secret) {
  if (text.size() < secret.size()) return false;
  unsigned difference = 0;
  for (std::size_t i = 0; i < secret.size(); ++i) difference |= text[i] ^ secret[i];
  return difference == 0;
}

/// Any other name may be a stranger's that resolves to loopback. The port is free, for the sake of
/// tunnels.
bool names_loopback(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && parse_number(host.substr(colon + 1)))
    host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "localhost" || host == "[::1]";
}

}  // namespace

AccessControl::AccessControl() : prefix_("/" + random_token() + "/") {}

std::string AccessControl::url(std::uint16_t port) const {
  return fmt::format("http://127.0.0.1:{}{}", port, prefix_);
}

std::optional<Response> AccessControl::refusal(const Request& request) const {
  if (!names_loopback(request.host))
    return Response{Status::kForbidden, "The Host must be 127.0.0.1 or localhost.\n"};
  if (request.origin && *request.origin != "http://" + request.host)
    return Response{Status::kForbidden, "Pages of another origin are refused.\n"};
  if (!starts_with_secret(request.target, prefix_)) {
    return Response{Status::kForbidden,
                    "The token is missing or wrong. Use the whole address that 'ibemu view' has "
                    "printed, with its last slash.\n"};
  }
  return std::nullopt;
}

std::string_view AccessControl::path_of(const Request& request) const {
  const std::string_view rest = std::string_view{request.target}.substr(prefix_.size());
  return rest.substr(0, rest.find('?'));
}

}  // namespace ibemu::cli::web
