#pragma once

#include <cstdint>
#include <string>
#include <utility>

namespace ibemu::cli {

/// What one of the doctor's checks has found.
struct Finding {
  enum class Level : std::uint8_t {
    kOk,
    kNote,     ///< Worth knowing, but programs run.
    kProblem,  ///< Programs find no adapter.
  };

  static Finding ok(std::string summary) { return {Level::kOk, "", std::move(summary), ""}; }
  static Finding note(std::string cause, std::string summary, std::string advice) {
    return {Level::kNote, std::move(cause), std::move(summary), std::move(advice)};
  }
  static Finding problem(std::string cause, std::string summary, std::string advice) {
    return {Level::kProblem, std::move(cause), std::move(summary), std::move(advice)};
  }

  Level level = Level::kOk;
  std::string cause;  ///< A word for scripts. docs/command-line.md lists them.
  std::string summary;
  std::string advice;
};

}  // namespace ibemu::cli
