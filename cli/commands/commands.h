// The subcommands, a file each. main.cpp alone parses the command line. Each returns its exit
// status, or throws an exception whose message is one line for the user.
#pragma once

#include <cstdint>
#include <map>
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
  // Only for `run`.
  bool wait = false;
  bool expect_traffic = false;
  std::optional<std::uint64_t> expected_bytes;  ///< Without it, any data packet will do.
  bool check = false;
  bool quiet = false;
  std::optional<std::string> report;
};

/// What `status` shows beside its usual tables.
struct StatusOptions {
  bool queue_pairs = false;
  bool credits = false;
};

/// From which node, and to which.
using RouteEnds = std::pair<std::string, std::string>;

struct FaultRequest {
  std::string kind;
  std::string target;
  std::map<std::string, std::string> options;
};

struct ComposeOptions {
  std::string topology = "star:2";
  std::string image = "ibemu";
  std::string node_image;  ///< If empty, `image`.
  std::optional<std::uint32_t> node_user;
};

int run(const FabricChoice& fabric, const ProgramOptions& program,
        const std::vector<std::string>& command);
int up(const FabricChoice& fabric, const std::string& site, bool foreground);
int down(const FabricChoice& fabric);
int status(const FabricChoice& fabric, const StatusOptions& options, bool json);
int draw(const FabricChoice& fabric, const std::optional<RouteEnds>& ends);
int view(const FabricChoice& fabric, std::uint16_t port);
int env(const FabricChoice& fabric, const ProgramOptions& program);
int fault_add(const FabricChoice& fabric, const FaultRequest& fault);
int fault_list(const FabricChoice& fabric, bool json);
int fault_remove(const FabricChoice& fabric, const std::string& name);
int fault_clear(const FabricChoice& fabric);
int compose(const ComposeOptions& options);
int why(const FabricChoice& fabric, bool json);
int doctor(const FabricChoice& fabric, const std::optional<std::string>& program, bool json);
int capture(const FabricChoice& fabric, const std::string& file,
            const std::vector<std::string>& ports);

}  // namespace ibemu::cli
