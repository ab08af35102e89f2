#pragma once

#include <string>
#include <vector>

namespace ibemu::cli {

/// Parses the words after the program's name, runs the command that they name, and returns the exit
/// status. A mistake in the words is explained on standard error. A command's failure is thrown.
int run_command_line(std::vector<std::string> words);

}  // namespace ibemu::cli
