// What the measuring programs share: their arguments, their clock, medians and pauses.
#pragma once

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "os/file_descriptor.h"

namespace ibemu::bench {

inline void require(bool condition, const char* failure) {
  if (!condition) throw std::runtime_error(failure);
}

inline unsigned number(std::string_view text) {
  unsigned value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  require(error == std::errc{} && end == text.end(), "an argument is not a whole number");
  return value;
}

/// All processes share this clock.
inline double seconds_now() {
  return std::chrono::duration<double>{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Sends on what has been printed, and waits while someone holds a lock on the file. That lets
/// them measure this process's memory before it changes.
inline void pass_gate(const char* file) {
  std::fflush(stdout);
  const os::FileDescriptor gate{os::checked(open(file, O_RDONLY | O_CREAT, 0600), file)};
  os::checked(flock(gate.get(), LOCK_SH), file);
}

}  // namespace ibemu::bench
