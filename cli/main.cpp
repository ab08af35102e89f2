#include <cstdlib>
#include <exception>

#include "cli/command_line/parser.h"
#include "cli/terminal/output.h"

int main(int argc, char** argv) try {
  const int status = ibemu::cli::run_command_line({argv + 1, argv + argc});
  ibemu::cli::finish_output();
  return status;
} catch (const std::exception& failure) {
  ibemu::cli::complain(failure.what());
  return EXIT_FAILURE;
}
