#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace ibemu::cli {

/// What one of the doctor's checks has found.
struct Finding {
  enum class Level : std::uint8_t {
    kOk,
    kNote,     ///< It is worth knowing, but programs run.
    kProblem,  ///< Programs find no adapter.
  };

  static Finding ok(std::string summary) { return {.summary = std::move(summary)}; }
  static Finding note(std::string cause, std::string summary, std::string advice) {
    return {Level::kNote, std::move(cause), std::move(summary), std::move(advice)};
  }
  static Finding problem(std::string cause, std::string summary,
                         std::optional<std::string> advice) {
    return {Level::kProblem, std::move(cause), std::move(summary), std::move(advice)};
  }

  Level level = Level::kOk;
  std::optional<std::string> cause;  ///< Is a word for scripts. docs/command-line.md lists them.
  std::string summary;
  std::optional<std::string> advice;

  static void fields(auto& self, auto& field) {
    field("level", self.level);
    field("cause", self.cause);
    field("summary", self.summary);
    field("advice", self.advice);
  }
};
constexpr auto names_of(Finding::Level /*tag*/) { return std::array{"ok", "note", "problem"}; }

}  // namespace ibemu::cli
