#pragma once

#include <cstdint>

#include "provider/pinning/mappings.h"
#include "provider/pinning/pin_table.h"

namespace ibemu::pinning {

/// Which pages a system call takes from the program.
enum class Drop : std::uint8_t {
  kMapping,       ///< It takes all, as munmap() does. Other mappings of shared pages keep them.
  kPrivatePages,  ///< It takes private pages, as MADV_DONTNEED does. Shared ones come back.
  kSharedPages,   ///< It takes shared pages from every mapping of their file, as MADV_REMOVE does.
};

/// Records that the program has a userfaultfd, after which pages are kept only by copying. It would
/// report any that were moved, and would go on watching them, so that its reader would wait for
/// itself when it deregistered them.
void note_userfaultfd();

/// The pinned pages of a range, put aside while a system call that may drop them is made.
///
/// It lives within a PinTable::Change, under that change's lock. It may run inside malloc(), so it
/// uses only scratch memory.
class KeptPages {
 public:
  /// The change must have been begun for the range.
  KeptPages(const PinTable::Change& change, Range range, Drop drop);
  KeptPages(const KeptPages&) = delete;

  /// Must be called once, after the system call that `call` names. The pins get the kept pages if
  /// it has dropped the program's. Otherwise all is put back as it was.
  void settle(bool has_succeeded, const char* call);

 private:
  struct Piece {
    Range from;
    std::uint64_t to = 0;  ///< Is 0 if the pages could not be kept.
    bool was_moved = false;
    Piece* next = nullptr;
  };

  void keep(Range pages, Mapping::Sharing sharing, Drop drop);
  static void put_back(const Piece& piece);

  const PinTable::Change& change_;
  Piece* pieces_ = nullptr;
};

}  // namespace ibemu::pinning
