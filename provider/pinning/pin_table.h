#pragma once

#include <atomic>
#include <initializer_list>

#include "provider/pinning/pin_lock.h"
#include "provider/pinning/run_tree.h"
#include "provider/pinning/scratch_memory.h"

namespace ibemu::pinning {

/// Where the pages of all pins are. The caller must hold a PinLock, except where it says otherwise.
class PinTable {
 public:
  /// Takes the lock, and keeps every adapter away from the pins that have pages in some ranges.
  class Change {
   public:
    explicit Change(std::initializer_list<Range> ranges);
    Change(const Change&) = delete;
    ~Change();

    /// Whether this thread is in a signal handler that has interrupted its own access to one of the
    /// pins. That access cannot be waited for.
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
  void add(Pin& pin);
  void remove(Pin& pin);
  /// Starts a new generation, for when the table cannot be kept true. The pins of earlier ones
  /// follow the program's mapping from then on.
  void forget_all();

 private:
  void begin_change(Range range);
  bool await_accesses() const;
  void end_change();
  template <typename Edit>
  void edit_runs(Range range, Edit edit);
  Run* split(Run& run, std::uint64_t address);

  std::atomic<std::size_t> pin_count_ = 0;
  std::atomic<unsigned> generation_ = 0;
  RunTree runs_;
  ScratchPool<Run> pool_;
  Pin* changing_ = nullptr;  ///< The head of a list.
};

extern constinit PinTable pin_table;

}  // namespace ibemu::pinning
