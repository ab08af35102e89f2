#include <fcntl.h>
#include <fmt/chrono.h>

#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/render/output.h"
#include "ipc/control/control.h"
#include "os/directory.h"

namespace ibemu::cli {
namespace {

namespace fs = std::filesystem;
using ipc::Json;

/// A file that is missing counts as the oldest.
std::pair<time_t, long> time_of_change(const fs::path& path) {
  struct stat status{};
  lstat(path.c_str(), &status);
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

std::string text_of_file(const fs::path& path) {
  const os::FileDescriptor file = os::Directory{path.parent_path()}.open(path.filename(), O_RDONLY);
  std::string text;
  std::array<char, 4096> buffer;
  while (const ssize_t size = read(file.get(), buffer.data(), buffer.size()))
    text.append(buffer.data(), os::checked(size, path.c_str()));
  return text;
}

/// A user who names no fabric means the one that ended last, which may have been a private one.
fs::path file_to_show(const FabricChoice& fabric, const ipc::FabricDirectory& directory) {
  fs::path own = directory.failures();
  const fs::path unnamed = ipc::unnamed_fabrics_failures();
  if (!fabric.name.empty() || !ipc::environment(ipc::kFabricVariable).empty()) return own;
  return time_of_change(unnamed) > time_of_change(own) ? unnamed : own;
}

Json failures_left(const FabricChoice& fabric, const ipc::FabricDirectory& directory) {
  const fs::path path = file_to_show(fabric, directory);
  Json left{{"fabric", directory.label()}, {"failures", Json::array()}};
  if (fs::exists(fs::symlink_status(path)))
    left = Json::parse(text_of_file(path), nullptr, /*allow_exceptions=*/false);
  if (!left.contains("failures"))
    throw os::Error(EBADMSG, path.string() + " is damaged; remove it");
  left["stuck"] = Json::array();
  left["running"] = false;
  return left;
}

Json ask(const FabricChoice& fabric) {
  const ipc::FabricDirectory directory{fabric.name};
  try {
    Json answer = ipc::ControlClient{directory}.call("why");
    answer["running"] = true;
    return answer;
  } catch (const os::Error& failure) {
    if (failure.code() != std::errc::no_such_device) throw;
  }
  return failures_left(fabric, directory);
}

std::string field(const Json& object, const char* name) {
  return printable(object.at(name).get<std::string>());
}

void print(const Json& failure) {
  const double seconds = failure.at("time");
  const auto milliseconds = static_cast<std::int64_t>(seconds * 1000);
  const std::uint64_t count = failure.at("count");
  fmt::print("\n{:%T}.{:03}  {}\n", fmt::localtime(milliseconds / 1000), milliseconds % 1000,
             failure.at("local").is_null() ? "The fabric" : field(failure, "where"));
  fmt::print("  {}{}\n", field(failure, "what"),
             count == 1 ? "" : fmt::format(", {} in all", count));
  fmt::print("  Cause: {}\n", field(failure, "cause"));
}

}  // namespace

int why(const FabricChoice& fabric, bool json) {
  const Json answer = ask(fabric);
  warn_of_missing_sites(answer);
  if (json) {
    print_json(answer);
    return EXIT_SUCCESS;
  }
  const bool running = answer.at("running");
  const Json& failures = answer.at("failures");
  fmt::print("{} on fabric '{}'{}{}\n", failures.empty() ? "No failures" : "Recent failures",
             field(answer, "fabric"), running ? "" : ", which is not running",
             failures.empty() ? "." : ", oldest first:");
  for (const Json& failure : failures) print(failure);
  if (answer.at("stuck").empty()) return EXIT_SUCCESS;
  fmt::print("\nStuck now:\n");
  for (const Json& stall : answer.at("stuck")) print(stall);
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
