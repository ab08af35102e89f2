#include "cli/render/output.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "os/file_descriptor.h"
#include "topology/text.h"

namespace ibemu::cli {

void complain(std::string_view message) {
  std::fputs(fmt::format("ibemu: {}\n", printable(message)).c_str(), stderr);
}

void warn_of_missing_sites(const nlohmann::json& reply) {
  for (const nlohmann::json& site : reply.value("sites", nlohmann::json::array())) {
    if (!site.at("reachable"))
      complain("warning: site " + site.at("name").get<std::string>() + " cannot be reached");
  }
}

std::size_t output_width() {
  winsize terminal{};
  const bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col != 0;
  return is_known ? terminal.ws_col : SIZE_MAX;
}

void print_paragraph(std::string_view text) {
  for (const std::string& line : wrap(printable(text), output_width())) fmt::print("{}\n", line);
}

void print_json(const nlohmann::json& value) {
  fmt::print("{}\n", value.dump(2, ' ', /*ensure_ascii=*/true));
}

void finish_output() {
  std::fflush(stdout);
  // Whoever closes the stream wants no output.
  const bool is_lost = std::ferror(stdout) != 0 && errno != EBADF;
  os::checked(is_lost ? -1 : 0, "cannot write the output");
}

}  // namespace ibemu::cli
