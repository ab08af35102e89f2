// System calls that do not go through the C library, and so are seen by no hook, ours or another
// library's.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>
#include <type_traits>

namespace ibemu::pinning {

/// A system call with its arguments. The assembly code in call_sites_*.cpp relies on this layout.
struct SystemCall {
  long number = 0;
  std::array<std::uint64_t, 6> arguments{};

  /// Returns the kernel's result, which for a failure is the negated error number. errno is kept.
  long make() const;
};

inline bool has_failed(long result) { return result < 0 && result > -4096; }

template <typename Value>
std::uint64_t to_register(Value value) {
  if constexpr (std::is_pointer_v<Value>) {
    return reinterpret_cast<std::uintptr_t>(value);
  } else {
    return static_cast<std::uint64_t>(value);
  }
}

template <typename... Arguments>
long system_call(long number, Arguments... arguments) {
  return SystemCall{number, {to_register(arguments)...}}.make();
}

/// A file of /proc. It is opened for each use, because a program may close descriptors that it does
/// not know. If it cannot be opened, calls on fd() fail. It takes no lock and allocates nothing, so
/// it may be used inside malloc() and in a signal handler.
class ProcFile {
 public:
  ProcFile(const char* path, int flags)
      : fd_(system_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC)) {}
  ProcFile(const ProcFile&) = delete;
  ~ProcFile() {
    if (is_open()) system_call(SYS_close, fd_);
  }

  bool is_open() const { return !has_failed(fd_); }
  long fd() const { return fd_; }

 private:
  long fd_;
};

}  // namespace ibemu::pinning
