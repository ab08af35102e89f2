#include "provider/pinning/kept_pages.h"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <utility>

#include "provider/pinning/page_access.h"
#include "transport/memory/memory_access.h"

namespace ibemu::pinning {
namespace {

using Sharing = Mapping::Sharing;

/// Fewer bytes than this are copied. Moved pages need a mapping of their own, of which a process
/// may have only about 65,000, whereas neighbouring copies share one.
constexpr std::uint64_t kMinSizeToMove = std::uint64_t{256} * 1024;

std::atomic<bool> has_userfaultfd;

/// msync() with these flags does nothing, but its errors tell about the pages.
long probe(Range pages) {
  return system_call(SYS_msync, pages.start, pages.size(), MS_ASYNC | MS_INVALIDATE);
}
bool is_locked(Range pages) { return probe(pages) == -EBUSY; }
bool is_unmapped(Range pages) { return probe(pages) == -ENOMEM; }

bool is_dropped(Sharing sharing, Drop drop) {
  if (drop == Drop::kPrivatePages) return sharing == Sharing::kPrivate;
  return drop == Drop::kMapping || sharing != Sharing::kPrivate;
}

/// Leaves the old addresses mapped and empty. Returns the new address, or 0 if the kernel refuses,
/// as it does for hugetlb pages.
std::uint64_t move_to_scratch(Range pages) {
  // The kernel would unlock the whole of the old mapping.
  if (is_locked(pages)) return 0;
  return remap_to_scratch(pages.start, pages.size(), pages.size(), MREMAP_DONTUNMAP);
}

std::uint64_t copy_to_scratch(Range pages) {
  const std::uint64_t copy = map_scratch(pages.size());
  if (copy == 0) return 0;
  void* to = reinterpret_cast<void*>(copy);
  if (populate(pages.start, pages.size(), /*for_writing=*/false)) {
    transport::copy_unsanitized(to, reinterpret_cast<const void*>(pages.start), pages.size());
  } else if (!read_by_force(pages.start, to, pages.size())) {
    unmap({copy, copy + pages.size()});
    return 0;
  }
  return copy;
}

/// A forked child may find the pool halfway through a change, so each generation has its own.
template <typename T>
ScratchPool<T>& current_pool() {
  static constinit ScratchPool<T> pool;
  static constinit unsigned generation = 0;
  if (std::exchange(generation, pin_table.generation()) != pin_table.generation()) pool = {};
  return pool;
}

}  // namespace

void note_userfaultfd() { has_userfaultfd = true; }

KeptPages::KeptPages(const PinTable::Change& change, Range range, Drop drop) : change_(change) {
  if (!pin_table.runs().first_overlap(range)) return;
  Mappings mappings;
  for (Range pinned; !(pinned = pin_table.runs().first_covered(range)).empty();) {
    range.start = pinned.end;
    while (!pinned.empty()) {
      const std::optional<Mapping> mapping = mappings.find(pinned.start);
      if (!mapping || !mapping->pages.overlaps(pinned)) break;
      if (is_dropped(mapping->sharing, drop))
        keep(pinned.intersection(mapping->pages), mapping->sharing, drop);
      pinned.start = mapping->pages.end;
    }
  }
}

/// Only the adapter can reach private pages once they are dropped, so a copy is as good as they
/// are.
void KeptPages::keep(Range pages, Sharing sharing, Drop drop) {
  Piece* piece = current_pool<Piece>().create();
  if (!piece) return pin_table.forget_all();
  piece->from = pages;
  piece->next = std::exchange(pieces_, piece);
  if (has_userfaultfd) sharing = Sharing::kUnknown;
  if (sharing == Sharing::kShared && drop == Drop::kMapping) {
    piece->to = map_alias(pages);
  } else if (sharing == Sharing::kPrivate && pages.size() >= kMinSizeToMove) {
    piece->to = move_to_scratch(pages);
    piece->was_moved = piece->to != 0;
  }
  if (piece->to == 0) piece->to = copy_to_scratch(pages);
}

void KeptPages::settle(bool has_succeeded, const char* call) {
  while (Piece* piece = pieces_) {
    pieces_ = piece->next;
    // mmap() and mremap() can fail after they have unmapped their target.
    if (!has_succeeded && !is_unmapped(piece->from)) {
      put_back(*piece);
    } else if (piece->to == 0) {
      change_.move(piece->from, piece->from.start, Location::Owner::kNobody, call);
    } else {
      const Range kept{piece->to, piece->to + piece->from.size()};
      if (piece->was_moved) remove_protection(kept);
      change_.move(piece->from, kept.start, Location::Owner::kAdapter, call);
      pin_table.runs().for_each_gap(kept, unmap);  // Pins may have gone during the call.
    }
    current_pool<Piece>().destroy(piece);
  }
}

void KeptPages::put_back(const Piece& piece) {
  const std::uint64_t size = piece.from.size();
  if (piece.was_moved) {
    system_call(SYS_mremap, piece.to, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, piece.from.start);
  } else if (piece.to != 0) {
    unmap({piece.to, piece.to + size});
  }
}

}  // namespace ibemu::pinning
