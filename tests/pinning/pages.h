#pragma once

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <system_error>

namespace ibemu::test {

inline const std::size_t kPageSize = getpagesize();
inline constexpr int kReadWrite = PROT_READ | PROT_WRITE;
inline constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;
/// What memory holds when it is registered, and what the program puts at its addresses later.
inline constexpr char kOld = 'o';
inline constexpr char kNew = 'n';

inline std::uint64_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

/// Maps writable memory and fills it. Given an address, it replaces what is there. Otherwise it
/// asks for a remote one, where no library will map anything once the test has unmapped it.
inline char* map_filled(std::size_t size, char fill, void* at = nullptr, int flags = kAnonymous,
                        int fd = -1) {
  static std::atomic<std::uint64_t> remote = std::uint64_t{1} << 45;
  void* hint = reinterpret_cast<void*>(remote.fetch_add(size + kPageSize));
  void* pages = mmap(at ? at : hint, size, kReadWrite, flags | (at ? MAP_FIXED : 0), fd, 0);
  if (pages == MAP_FAILED) throw std::system_error{errno, std::generic_category(), "mmap"};
  return static_cast<char*>(std::memset(pages, fill, size));
}

inline bool is_mapped(std::uint64_t address) {
  return msync(reinterpret_cast<void*>(address), kPageSize, MS_ASYNC) == 0;
}

/// Waits for a child. Returns -1 if a signal ended it.
inline int exit_status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace ibemu::test
