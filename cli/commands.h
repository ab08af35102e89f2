// The subcommands, a file each. main.cpp alone parses the command line. Each returns its exit
// status, or throws an exception whose message is one line for the user.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ibemu::cli {

struct FabricChoice {
  std::string name;  ///< Or a path. If empty, the environment's or the default.
  /// The fabric options that were given, as arguments for the daemon.
  std::vector<std::string> options;
};

/// What a program is given.
struct ProgramOptions {
  std::string node;
  std::optional<std::uint64_t> memlock;
  bool force_verbs = false;
  bool expect_traffic = false;  ///< Only for `run`.
};

int run(const FabricChoice& fabric, const ProgramOptions& program,
        const std::vector<std::string>& command);
int up(const FabricChoice& fabric, bool foreground);
int down(const FabricChoice& fabric);
int status(const FabricChoice& fabric, bool json);
int env(const FabricChoice& fabric, const ProgramOptions& program);

}  // namespace ibemu::cli
