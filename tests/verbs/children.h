// Parts of a test that run in a process of their own.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>

#include "os/file_descriptor.h"

namespace ibemu::test {

/// The child exits with 0 if `body` returns true. One that hangs is ended by SIGALRM.
inline pid_t spawn(const std::function<bool()>& body) {
  constexpr unsigned kSecondsToLive = 120;
  std::fflush(nullptr);
  const pid_t pid = os::checked(fork(), "fork");
  if (pid != 0) return pid;
  alarm(kSecondsToLive);
  try {
    _exit(body() ? 0 : 1);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "In the child: %s\n", failure.what());
    _exit(2);
  }
}

/// Waits for the child, and returns its wait status.
inline int status_of(pid_t child) {
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status;
}

inline bool succeeds_in_child(const std::function<bool()>& body) {
  return status_of(spawn(body)) == 0;
}

}  // namespace ibemu::test
