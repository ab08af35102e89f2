#include "provider/pinning/mapping_calls.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include <cerrno>

#include "provider/pinning/diversion.h"
#include "provider/pinning/kept_pages.h"
#include "provider/pinning/mappings.h"
#include "provider/pinning/pin_table.h"

namespace ibemu::pinning {
namespace {

// Older C libraries lack these names.
constexpr int kAdviceDontNeedLocked = 24;
constexpr int kAdviceGuardInstall = 102;

/// Returns the pages that an address and a length stand for. It is empty if the kernel will refuse
/// them.
Range argument_range(std::uint64_t address, std::uint64_t length) {
  const bool is_valid = address == page_floor(address) && length <= INT64_MAX;
  return is_valid ? pages_of(address, length) : Range{};
}

bool has_pins(Range range) {
  if (range.empty()) return false;
  const PinLock lock;
  return pin_table.runs().first_overlap(range) != nullptr;
}

bool has_succeeded(const SystemCall& call, long result) {
  if (call.number == SYS_brk) return to_register(result) == call.arguments[0];
  // madvise() skips the holes in its range, and reports them when it has done the rest.
  return !has_failed(result) || (call.number == SYS_madvise && result == -ENOMEM);
}

/// Makes a call that takes an address and a length on the pages of `range` that are not pinned.
long make_around_pins(const PinLock& lock, SystemCall call, Range range) {
  long result = 0;
  pin_table.runs().for_each_gap(range, [&](Range gap) {
    call.arguments[0] = gap.start;
    call.arguments[1] = gap.size();
    if (const long error = lock.make_unlocked(call)) result = error;
  });
  return result;
}

long make_dropping_call(const SystemCall& call, const char* name, Range range,
                        Drop drop = Drop::kMapping) {
  if (!has_pins(range)) return call.make();
  const PinTable::Change change{range};
  if (call.number == SYS_munmap && change.interrupts_access()) {
    // The interrupted copy will go on, so the pages stay at their addresses until they are
    // unpinned.
    change.move(range, range.start, Location::Owner::kAdapter, name);
    return make_around_pins(change.lock(), call, range);
  }
  KeptPages kept{change, range, drop};
  const long result = change.lock().make_unlocked(call);
  kept.settle(has_succeeded(call, result), name);
  return result;
}

long handle_mmap(const SystemCall& call) {
  const auto [address, length, protection, flags, file, offset] = call.arguments;
  if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != MAP_FIXED) return call.make();
  return make_dropping_call(call, "mmap(MAP_FIXED)", argument_range(address, length));
}

long handle_mremap(const SystemCall& call) {
  const auto [address, old_size, new_size, flags, new_address, unused] = call.arguments;
  const Range source = argument_range(address, old_size);
  const Range retained = source.intersection(argument_range(address, new_size));
  const Range cut_off = retained.empty() ? Range{} : Range{retained.end, source.end};
  const Range target =
      (flags & MREMAP_FIXED) != 0 ? argument_range(new_address, new_size) : Range{};
  if (source.overlaps(target) || (!has_pins(source) && !has_pins(target))) return call.make();

  const PinTable::Change change{source, target};
  KeptPages kept_cut_off{change, cut_off, Drop::kMapping};
  KeptPages kept_target{change, target, Drop::kMapping};
  const long result = change.lock().make_unlocked(call);
  kept_cut_off.settle(!has_failed(result), "mremap()");
  kept_target.settle(!has_failed(result), "mremap()");
  if (!has_failed(result) && to_register(result) != address)
    change.move(retained, result, Location::Owner::kProgram, "mremap()");
  return result;
}

/// MADV_FREE lets the kernel take pages when it needs memory, but it never takes pinned ones.
long free_lazily(const SystemCall& call, Range range) {
  if (!has_pins(range)) return call.make();
  const PinLock lock;
  const std::optional<Mapping> mapping = Mappings{}.find(range.start);
  const bool is_refused =
      !mapping || mapping->sharing == Mapping::Sharing::kShared || mapping->inode != 0;
  return is_refused ? lock.make_unlocked(call) : make_around_pins(lock, call, range);
}

long handle_madvise(const SystemCall& call) {
  const Range range = argument_range(call.arguments[0], call.arguments[1]);
  switch (static_cast<int>(call.arguments[2])) {
    case MADV_DONTNEED:
    case kAdviceDontNeedLocked:
      return make_dropping_call(call, "madvise(MADV_DONTNEED)", range, Drop::kPrivatePages);
    case MADV_REMOVE:
      return make_dropping_call(call, "madvise(MADV_REMOVE)", range, Drop::kSharedPages);
    case kAdviceGuardInstall:
      return make_dropping_call(call, "madvise(MADV_GUARD_INSTALL)", range);
    case MADV_FREE:
      return free_lazily(call, range);
    default:
      return call.make();
  }
}

long change_protection(const SystemCall& call, Range range) {
  if (pin_table.is_empty() || !has_pins(range)) return call.make();
  constexpr std::uint64_t kReadWrite = PROT_READ | PROT_WRITE;
  const bool has_key = call.number == SYS_pkey_mprotect && static_cast<int>(call.arguments[3]) > 0;
  const bool protects = has_key || (call.arguments[2] & kReadWrite) != kReadWrite;
  const PinTable::Change change{range};
  const long result = call.make();
  // A call that fails may have protected some of the pages.
  if (protects || result == 0) change.set_protected(range, protects);
  return result;
}

long handle_mprotect(const SystemCall& call) {
  const Range range = argument_range(call.arguments[0], call.arguments[1]);
  const long result = change_protection(call, range);
  if ((call.arguments[2] & (PROT_WRITE | PROT_EXEC)) == PROT_EXEC) note_finished_code(range);
  return result;
}

long handle_brk(const SystemCall& call) {
  const std::uint64_t new_end = call.arguments[0];
  if (new_end == 0) return call.make();
  const std::uint64_t old_end = system_call(SYS_brk, 0);
  return make_dropping_call(call, "brk()", {page_ceiling(new_end), page_ceiling(old_end)});
}

long handle_shmat(const SystemCall& call) {
  const std::uint64_t flags = call.arguments[2];
  if ((flags & SHM_REMAP) == 0) return call.make();
  shmid_ds segment{};
  system_call(SYS_shmctl, call.arguments[0], IPC_STAT, &segment);
  const std::uint64_t address =
      (flags & SHM_RND) != 0 ? page_floor(call.arguments[1]) : call.arguments[1];
  return make_dropping_call(call, "shmat(SHM_REMAP)", argument_range(address, segment.shm_segsz));
}

/// Returns the pages of the segment that is attached at `address`. They may be in several mappings.
Range attached_segment(std::uint64_t address) {
  Mappings mappings;
  const std::optional<Mapping> first = mappings.find(address);
  Range segment{address, address};
  for (auto mapping = first; mapping; mapping = mappings.find(segment.end)) {
    if (mapping->sharing != Mapping::Sharing::kShared || mapping->inode != first->inode ||
        mapping->pages.start - mapping->file_offset != address) {
      break;
    }
    segment.end = mapping->pages.end;
  }
  return segment;
}

}  // namespace

long handle_mapping_call(const SystemCall& call) {
  if (call.number == SYS_mprotect || call.number == SYS_pkey_mprotect) return handle_mprotect(call);
  if (pin_table.is_empty()) return call.make();
  switch (call.number) {
    case SYS_mmap:
      return handle_mmap(call);
    case SYS_munmap:
      return make_dropping_call(call, "munmap()",
                                argument_range(call.arguments[0], call.arguments[1]));
    case SYS_mremap:
      return handle_mremap(call);
    case SYS_madvise:
      return handle_madvise(call);
    case SYS_brk:
      return handle_brk(call);
    case SYS_shmat:
      return handle_shmat(call);
    case SYS_shmdt:
      return make_dropping_call(call, "shmdt()", attached_segment(call.arguments[0]));
    default:
      return call.make();
  }
}

}  // namespace ibemu::pinning
