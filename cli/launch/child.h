#pragma once

#include <string>
#include <vector>

namespace ibemu::cli {

class FailurePrinter;

/// Becomes the command, found by PATH. If it cannot, says why and exits as a shell would.
[[noreturn]] void execute(std::vector<std::string> command);

/// Runs the command, passes signals on to it, gives the printer its turns, and returns the wait
/// status. If this process is killed, so is the command.
int supervise(const std::vector<std::string>& command, FailurePrinter& printer);

/// Returns the exit status in a wait status, or else dies of the same signal.
int end_like(int wait_status);

}  // namespace ibemu::cli
