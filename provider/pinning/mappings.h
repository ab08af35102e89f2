#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "provider/pinning/range.h"
#include "provider/pinning/system_call.h"

namespace ibemu::pinning {

/// One line of /proc/PID/maps.
struct Mapping {
  enum class Sharing : std::uint8_t { kUnknown, kPrivate, kShared };

  Range pages;
  Sharing sharing = Sharing::kUnknown;
  bool is_writable = false;
  std::uint64_t file_offset = 0;
  std::uint64_t inode = 0;
};

/// Looks up the process's mappings, without allocating memory or taking a lock. Each object is for
/// one pass upwards through the address space, by one thread.
class Mappings {
 public:
  /// Returns the first mapping that ends above `address`, which must not be lower than in the last
  /// call. Without /proc or a free descriptor, all memory is one mapping of unknown sharing.
  std::optional<Mapping> find(std::uint64_t address);

 private:
  std::optional<Mapping> read_line();
  std::uint64_t read_number(unsigned base);
  /// Returns 0 at the end of the file.
  char read_character();

  // /proc/self is empty once the main thread has ended.
  ProcFile file_{"/proc/thread-self/maps", O_RDONLY};
  std::optional<Mapping> last_line_ = Mapping{};
  std::array<char, 2048> text_;
  long text_size_ = 0;
  long text_position_ = 0;
};

/// Returns whether all that is mapped in the range is known to be this process's alone.
bool is_private(Range pages);

}  // namespace ibemu::pinning
