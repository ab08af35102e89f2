#include "cli/render/failures.h"

#include <fmt/chrono.h>

#include "cli/render/text.h"

namespace ibemu::cli {
namespace {

std::string time_of_day(ipc::Timestamp time) {
  const auto milliseconds = static_cast<std::int64_t>(time.time_since_epoch().count() * 1000);
  return fmt::format("{:%T}.{:03}", fmt::localtime(milliseconds / 1000), milliseconds % 1000);
}

std::string render_failure(const ipc::FailureRecord& failure) {
  return fmt::format("\n{}  {}\n  {}{}\n  Cause: {}\n", time_of_day(failure.time),
                     failure.local ? printable(failure.where) : "The fabric",
                     printable(failure.what),
                     failure.count == 1 ? "" : fmt::format(", {} in all", failure.count),
                     printable(failure.cause));
}

}  // namespace

std::string render_failures(const ipc::WhyReply& reply, bool is_running) {
  const bool has_none = reply.failures.empty();
  std::string text =
      fmt::format("{} on fabric '{}'{}{}\n", has_none ? "No failures" : "Recent failures",
                  printable(reply.fabric), is_running ? "" : ", which is not running",
                  has_none ? "." : ", oldest first:");
  for (const ipc::FailureRecord& failure : reply.failures) text += render_failure(failure);
  if (!reply.stuck.empty()) text += "\nStuck now:\n";
  for (const ipc::FailureRecord& stall : reply.stuck) text += render_failure(stall);
  return text;
}

}  // namespace ibemu::cli
