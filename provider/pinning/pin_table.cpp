#include "provider/pinning/pin_table.h"

#include <linux/membarrier.h>
#include <pthread.h>

#include <cerrno>
#include <ctime>
#include <utility>

#include "provider/pinning/pin.h"
#include "provider/pinning/system_call.h"

namespace ibemu::pinning {
namespace {

/// How often a change sleeps for an access to end before it lets go of the lock and starts again.
constexpr int kMaxSleepsForAccess = 100;

/// After this, each thread has either shown that it is accessing a pin or will see it changing.
void issue_barrier_on_all_threads() {
  system_call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0);
  system_call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0);
}

/// A child of _Fork() or clone() has the records of its parent's threads, but cannot read their
/// clocks. The caller's PinLock keeps the record of a thread that ends from being unmapped.
bool is_in_this_process(pthread_t thread) {
  clockid_t clock = 0;
  timespec time{};
  return pthread_getcpuclockid(thread, &clock) == 0 &&
         system_call(SYS_clock_gettime, clock, &time) != -EINVAL;
}

}  // namespace

constinit PinTable pin_table;

void PinTable::add(Pin& pin) {
  pin.generation_ = generation();
  runs_.insert(pin.first_run_);
  ++pin_count_;
}

void PinTable::remove(Pin& pin) {
  if (pin.generation_ != generation()) return;
  if (pin.state_ == Pin::State::kChanging) {
    Pin** link = &changing_;
    while (*link != &pin) link = &(*link)->next_changing_;
    *link = pin.next_changing_;
  }
  pin.runs_.clear_and_dispose([&](Run* run) {
    if (run->owner != Location::Owner::kNobody) runs_.erase(*run);
    if (run->owner == Location::Owner::kAdapter) runs_.for_each_gap(run->pages, unmap);
    if (run != &pin.first_run_) pool_.destroy(run);
  });
  --pin_count_;
}

void PinTable::forget_all() {
  ++generation_;
  pin_count_ = 0;
  runs_ = {};
  pool_ = {};
  changing_ = nullptr;
  end_change();
}

// Keeping adapters away.

PinTable::Change::Change(Range range, Range other_range) {
  for (;; lock_.give_way()) {
    if (pin_table.changing_process_ != 0) continue;
    pin_table.begin_change(lock_.process(), {range, other_range});
    if (pin_table.await_accesses()) return;
    // The accessing thread may be in a signal handler that waits for the lock.
    pin_table.end_change();
  }
}

PinTable::Change::~Change() { pin_table.end_change(); }

bool PinTable::Change::interrupts_access() const {
  for (const Pin* pin = pin_table.changing_; pin; pin = pin->next_changing_) {
    if (pin->accessing_thread_ == pthread_self()) return true;
  }
  return false;
}

bool PinTable::is_changing(Range range) const {
  return changing_ranges_[0].overlaps(range) || changing_ranges_[1].overlaps(range);
}

void PinTable::begin_change(long process, const std::array<Range, 2>& ranges) {
  changing_process_ = process;
  changing_ranges_ = ranges;
  for (const Range range : ranges) {
    runs_.for_each_overlap(range, [this](const Run& run) {
      if (run.pin->state_.exchange(Pin::State::kChanging) != Pin::State::kChanging)
        run.pin->next_changing_ = std::exchange(changing_, run.pin);
    });
  }
}

/// Returns false if an access takes too long. One that was going on in the parent at a fork will
/// never end, and is cleared.
bool PinTable::await_accesses() const {
  issue_barrier_on_all_threads();
  int sleeps = 0;
  for (Pin* pin = changing_; pin; pin = pin->next_changing_) {
    while (pthread_t thread = pin->accessing_thread_) {
      if (thread == pthread_self()) break;
      if (++sleeps <= kMaxSleepsForAccess) {
        sleep_briefly();
      } else if (is_in_this_process(thread)) {
        return false;
      } else {
        pin->accessing_thread_.compare_exchange_strong(thread, Pin::kNoThread);
      }
    }
  }
  return true;
}

void PinTable::end_change() {
  changing_process_ = 0;
  changing_ranges_ = {};
  while (Pin* pin = changing_) {
    changing_ = pin->next_changing_;
    pin->state_ = pin->changed_runs_ == 0 ? Pin::State::kAsPinned : Pin::State::kChanged;
  }
}

// Recording a change.

/// Cuts a run, which must not be in the tree, at `address`. Returns the upper part, or null if
/// there is no memory for it.
Run* PinTable::split(Run& run, std::uint64_t address) {
  Run* upper = pool_.create();
  if (!upper) return nullptr;
  static_cast<Location&>(*upper) = run;
  upper->pin = run.pin;
  upper->pinned_at = run.pinned_at + (address - run.pages.start);
  upper->pages.start = run.pages.end = address;
  run.pin->runs_.insert(*upper);
  if (!run.is_as_pinned()) ++run.pin->changed_runs_;
  return upper;
}

template <typename Edit>
void PinTable::edit_runs(Range range, Edit edit) {
  Run* inside = nullptr;  // A list of the runs that are out of the tree, linked by `left`.
  while (Run* run = runs_.first_overlap(range)) {
    runs_.erase(*run);
    const bool starts_below = run->pages.start < range.start;
    if (starts_below || run->pages.end > range.end) {
      Run* upper = split(*run, starts_below ? range.start : range.end);
      if (!upper) return forget_all();
      runs_.insert(*run);
      runs_.insert(*upper);
    } else {
      run->left = std::exchange(inside, run);
    }
  }
  while (Run* run = inside) {
    inside = run->left;
    if (!run->is_as_pinned()) --run->pin->changed_runs_;
    edit(*run);
    if (!run->is_as_pinned()) ++run->pin->changed_runs_;
    if (run->owner != Location::Owner::kNobody) runs_.insert(*run);
  }
}

void PinTable::Change::move(Range range, std::uint64_t to, Location::Owner owner,
                            const char* call) const {
  const std::uint64_t distance = to - range.start;
  pin_table.edit_runs(range, [&](Run& run) {
    run.pages = {run.pages.start + distance, run.pages.end + distance};
    if (run.owner == Location::Owner::kProgram) run.taken_by = call;
    if (owner != Location::Owner::kProgram) {
      run.owner = owner;
      if (distance != 0) run.is_protected = false;
    } else if (run.owner == owner && run.pages.start == run.pinned_at) {
      run.taken_by = nullptr;
    }
  });
}

void PinTable::Change::set_protected(Range range, bool is_protected) const {
  pin_table.edit_runs(range, [&](Run& run) { run.is_protected = is_protected; });
}

}  // namespace ibemu::pinning
