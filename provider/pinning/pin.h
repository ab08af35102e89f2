// Keeps a registered region's pages, as the kernel does when it pins them.
//
// A process cannot pin its own pages. Instead, the system calls that would drop them are diverted
// (diversion.h). Before such a call is made, the pages are put aside (kept_pages.h), and after it
// each pin that covers them records their new place (pin_table.h).
#pragma once

#include <pthread.h>

#include <atomic>
#include <boost/intrusive/set.hpp>
#include <cstddef>
#include <cstdint>

#include "provider/pinning/pin_table.h"
#include "provider/pinning/run_tree.h"

namespace ibemu::pinning {

/// One region's claim on the pages that a range of addresses had when the pin was made.
///
/// Its constructor and destructor take the PinLock. Any thread that changes a mapping may change
/// where its pages are, so they are reached only through an Access.
class Pin {
 public:
  /// The pages stay where they are until the end of this scope, in which the thread must not
  /// allocate memory or take a lock. Only one thread at a time may access a pin.
  ///
  /// It costs two plain stores. The memory barrier is left to the thread that moves pages.
  class Access {
   public:
    explicit Access(Pin& pin) : pin_(pin) {
      while (!try_to_begin()) pin.await_change();
    }
    Access(const Access&) = delete;
    ~Access() { pin_.accessing_thread_.store(kNoThread, std::memory_order_release); }

    /// Returns whether all pages are still at their addresses, with their rights.
    bool is_as_pinned() const { return state_ == State::kAsPinned; }
    /// Returns the present place of the byte that was pinned at `address`, and of those that follow
    /// it.
    Location locate(std::uint64_t address) const;

   private:
    friend class Pin;
    friend class PinTable;

    enum class State : std::uint8_t {
      kAsPinned,
      kChanged,    ///< Some pages have moved or been protected, and the pin's runs say which.
      kChanging,   ///< A PinTable::Change is at work on the pin, and an access must wait.
      kForgotten,  ///< The pin is of a generation before PinTable::forget_all().
    };

    bool try_to_begin() {
      pin_.accessing_thread_.store(pthread_self(), std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      state_ = pin_.state_.load(std::memory_order_acquire);
      if (pin_.generation_ != pin_table.generation()) state_ = State::kForgotten;
      return state_ != State::kChanging;
    }

    Pin& pin_;
    State state_ = State::kChanging;
  };

  explicit Pin(Range pages);
  Pin(const Pin&) = delete;
  /// Unmaps the dropped pages that no other pin covers.
  ~Pin();

 private:
  friend class PinTable;

  using State = Access::State;

  static constexpr pthread_t kNoThread = 0;

  struct PinnedAt {
    using type = std::uint64_t;
    type operator()(const Run& run) const { return run.pinned_at; }
  };

  void await_change();

  std::atomic<pthread_t> accessing_thread_ = kNoThread;
  std::atomic<State> state_ = State::kAsPinned;
  unsigned generation_ = 0;
  std::size_t changed_runs_ = 0;
  Pin* next_changing_ = nullptr;
  /// The other runs are made when this one is split, and belong to the table's pool.
  Run first_run_;
  boost::intrusive::set<Run, boost::intrusive::key_of_value<PinnedAt>> runs_;
};

}  // namespace ibemu::pinning
