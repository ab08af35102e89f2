#pragma once

#include <cstdint>

#include "provider/pinning/range.h"

namespace ibemu::pinning {

/// Makes code writable, and keeps it executable, until the end of the scope. By then every core
/// runs what has been written. It takes no lock and allocates nothing.
class WritableCode {
 public:
  WritableCode(std::uint64_t address, std::uint64_t size);
  WritableCode(const WritableCode&) = delete;
  ~WritableCode();

  /// Returns false where a security policy forbids writing to code.
  bool is_writable() const { return was_writable_ || is_unprotected_; }

 private:
  bool protect(int protection) const;

  Range bytes_;
  /// Another library may be patching the same page, and then the page must stay writable.
  bool was_writable_;
  bool is_unprotected_;
};

}  // namespace ibemu::pinning
