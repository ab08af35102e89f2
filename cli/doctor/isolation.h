#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace ibemu::cli {

/// Runs `work` in a child process, and returns what it writes to the descriptor that it is given.
/// Throws if the child dies of a signal, or has not finished in time.
std::string run_in_child(const std::function<void(int output)>& work, std::chrono::seconds timeout);

}  // namespace ibemu::cli
