#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "provider/pinning/pin_lock.h"
#include "provider/pinning/run_tree.h"
#include "provider/pinning/scratch_memory.h"

namespace ibemu::pinning {

/// Records where the pages of all pins are. The caller must hold a PinLock, except where a function
/// says otherwise. It may run inside malloc(), so it uses only scratch memory.
class PinTable {
 public:
  /// Takes the lock, and keeps every adapter away from the pins that have pages in one or two
  /// ranges. There is one change at a time. It goes on while its lock is let go for a call.
  class Change {
   public:
    explicit Change(Range range, Range other_range = {});
    Change(const Change&) = delete;
    ~Change();

    const PinLock& lock() const { return lock_; }
    /// Returns whether this thread is in a signal handler that has interrupted its own access to
    /// one of the pins. That access cannot be waited for.
    bool interrupts_access() const;

    // These record what has happened to the pinned pages in `range`, which must be within those
    // that the change was begun for.
    void move(Range range, std::uint64_t to, Location::Owner owner, const char* call) const;
    void set_protected(Range range, bool is_protected) const;

   private:
    PinLock lock_;
  };

  /// These two need no lock.
  bool is_empty() const { return pin_count_.load(std::memory_order_relaxed) == 0; }
  unsigned generation() const { return generation_.load(std::memory_order_relaxed); }

  const RunTree& runs() const { return runs_; }
  bool is_changing(Range range) const;
  /// Returns true in a forked child whose parent was in the middle of a change.
  bool has_change_begun_outside(long process) const {
    return changing_process_ != 0 && changing_process_ != process;
  }
  /// The pin's pages must not be changing.
  void add(Pin& pin);
  void remove(Pin& pin);
  /// Starts a new generation, for when the table cannot be kept true. The pins of earlier ones
  /// follow the program's mapping from then on.
  void forget_all();

 private:
  void begin_change(long process, const std::array<Range, 2>& ranges);
  bool await_accesses() const;
  void end_change();
  template <typename Edit>
  void edit_runs(Range range, Edit edit);
  Run* split(Run& run, std::uint64_t address);

  std::atomic<std::size_t> pin_count_ = 0;
  std::atomic<unsigned> generation_ = 0;
  RunTree runs_;
  ScratchPool<Run> pool_;
  // These describe the change that is going on.
  long changing_process_ = 0;
  std::array<Range, 2> changing_ranges_{};
  Pin* changing_ = nullptr;  ///< Heads the list of its pins, which Pin::next_changing_ links.
};

extern constinit PinTable pin_table;

}  // namespace ibemu::pinning
