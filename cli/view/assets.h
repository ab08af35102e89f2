#pragma once

#include <span>
#include <string_view>

namespace ibemu::cli::web {

struct Asset {
  std::string_view name;
  std::string_view content;
};

/// Returns the files of page/, which embed.cmake puts into the program.
std::span<const Asset> assets();

}  // namespace ibemu::cli::web
