// The part of ibemu(1) that follows from the command line's own definition.
#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace ibemu::cli {

/// Prints a subsection in roff for each command. An option is explained where it first appears.
int print_manual(const CLI::App& app);

}  // namespace ibemu::cli
