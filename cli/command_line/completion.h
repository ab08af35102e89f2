// Answers the Tab key for packaging/completion.bash, from the command line's own definition and
// from the fabric.
#pragma once

#include <span>
#include <string>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace ibemu::cli {

/// Takes the arguments up to the one that is being typed, and prints what belongs there: "files",
/// or "program N" if the Nth argument begins another program's command line, or else "words" and
/// then a line for each choice.
int print_completions(const CLI::App& app, std::span<const std::string> words);

}  // namespace ibemu::cli
