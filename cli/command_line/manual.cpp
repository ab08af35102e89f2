#include "cli/command_line/manual.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <set>

#include "topology/text.h"

namespace ibemu::cli {
namespace {

std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    if (letter == '\\') {
      escaped += "\\e";
    } else if (letter == '-') {
      escaped += "\\-";
    } else if (letter == '\'') {
      escaped += "\\(aq";
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

std::string bold(std::string_view text) { return "\\fB" + roff(text) + "\\fR"; }
std::string italic(std::string_view text) { return "\\fI" + roff(text) + "\\fR"; }

/// Returns how the option is written, such as "--node NAME" or "PORT...".
std::string form_of(const CLI::Option& option) {
  const std::string names = option.get_name(/*positional=*/false, /*all_options=*/true);
  if (option.get_positional()) return italic(names) + (option.get_expected_max() > 1 ? "..." : "");
  if (option.get_items_expected_max() == 0) return bold(names);
  if (option.get_items_expected_min() == 0)
    return bold(names) + "[=" + italic(option.get_type_name()) + "]";
  return bold(names) + "\\ " + italic(option.get_type_name());
}

class Manual {
 public:
  void print_commands(const CLI::App& parent, const std::string& parents_name) {
    for (const CLI::App* command : parent.get_subcommands({})) {
      const std::string name = parents_name + " " + command->get_name();
      if (command->get_require_subcommand_min() == 0) print_command(*command, name);
      print_commands(*command, name);
    }
  }

 private:
  void print_command(const CLI::App& command, const std::string& name) {
    const std::vector<const CLI::Option*> options = command.get_options(
        [&](const CLI::Option* option) { return option != command.get_help_ptr(); });
    fmt::print(".SS {}\n{}\n", roff(name), bold(name));
    for (const CLI::Option* option : options) {
      const std::string form = form_of(*option);
      fmt::print("{}\n", option->get_required() ? form : "[" + form + "]");
    }
    fmt::print(".PP\n{}.\n", roff(command.get_description()));
    for (const CLI::Option* option : options) explain(*option);
    print_verbatim(command.get_footer());
  }

  void explain(const CLI::Option& option) {
    const std::string entry =
        fmt::format(".TP\n{}\n{}\n", form_of(option), roff(option.get_description()));
    if (entries_.insert(entry).second) fmt::print("{}", entry);
  }

  static void print_verbatim(std::string_view text) {
    if (text.empty()) return;
    fmt::print(".PP\n.nf\n");
    for (const std::string_view line : split(text, '\n')) fmt::print("{}\n", roff(line));
    fmt::print(".fi\n");
  }

  std::set<std::string> entries_;
};

}  // namespace

int print_manual(const CLI::App& app) {
  Manual{}.print_commands(app, app.get_name());
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
