// The program's memory, as registration sees it.
#pragma once

#include "transport/adapter.h"

namespace ibemu::provider {

/// Faults the pages in, as pinning them would. Returns false if some are unmapped or lack the
/// right.
[[nodiscard]] bool populate(std::uint64_t address, std::uint64_t length, bool for_writing);

/// Copies through the kernel, so that memory which has gone is an error and not a crash.
transport::MemoryAccess& guarded_memory();

/// Guarded memory that also reports pages which have gone. Hardware would use its pinned ones,
/// which the program can no longer see.
class CheckedMemory final : public transport::MemoryAccess {
 public:
  explicit CheckedMemory(transport::Adapter& adapter) : adapter_(adapter) {}

  bool read(std::uint64_t address, MutableBytes into) override;
  bool write(std::uint64_t address, Bytes from) override;
  std::uint64_t* word_at(std::uint64_t address) override;

 private:
  bool check(bool worked, std::string_view access, std::uint64_t address, std::size_t size);

  transport::Adapter& adapter_;
};

/// The pages that hardware would pin for a region, counted against $IBEMU_MEMLOCK if that is set.
class PinnedPages {
 public:
  PinnedPages() = default;
  /// Refuses pages that cannot be pinned, and more than the limit allows once `replaced` have gone.
  PinnedPages(std::uint64_t address, std::uint64_t length, bool for_writing,
              const PinnedPages& replaced);
  PinnedPages(PinnedPages&& other) noexcept { *this = std::move(other); }
  PinnedPages& operator=(PinnedPages&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~PinnedPages();

 private:
  std::uint64_t bytes_ = 0;
};

std::uint64_t page_size();

}  // namespace ibemu::provider
