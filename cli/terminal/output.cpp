#include "cli/terminal/output.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "cli/render/text.h"
#include "os/file_descriptor.h"

namespace ibemu::cli {

void complain(std::string_view message) {
  std::fputs(fmt::format("ibemu: {}\n", printable(message)).c_str(), stderr);
}

void warn_of_missing_sites(const ipc::SiteList& sites) {
  for (const ipc::SiteReachability& site : sites) {
    if (!site.is_reachable) complain("warning: site " + site.name + " cannot be reached");
  }
}

std::size_t output_width() {
  winsize terminal{};
  const bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col != 0;
  return is_known ? terminal.ws_col : SIZE_MAX;
}

void print_text(std::string_view text) { fmt::print("{}", text); }

void print_json(const ipc::JsonValue& value) {
  print_text(value.text(ipc::JsonValue::Style::kIndentedAscii));
}

void finish_output() {
  std::fflush(stdout);
  // Whoever closes the stream wants no output.
  const bool is_lost = std::ferror(stdout) != 0 && errno != EBADF;
  os::checked(is_lost ? -1 : 0, "cannot write the output");
}

}  // namespace ibemu::cli
