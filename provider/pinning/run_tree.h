#pragma once

#include <boost/intrusive/set_hook.hpp>

#include <cstdint>

#include "provider/pinning/range.h"

namespace ibemu::pinning {

class Pin;

/// Where some pinned pages are now, and why.
struct Location {
  enum class Owner : std::uint8_t {
    kProgram,  ///< The program has them mapped, though mremap() may have moved them.
    kAdapter,  ///< The program has dropped them. They are unmapped when their last pin goes.
    kNobody,   ///< The program has dropped them, and there was no memory to keep them.
  };

  Range pages;
  Owner owner = Owner::kProgram;
  /// Is true if mprotect() may have forbidden reading or writing them.
  bool is_protected = false;
  /// Names the call that took them from the address at which they were pinned. It is null if none
  /// has.
  const char* taken_by = nullptr;

  bool is_as_pinned() const { return !taken_by && !is_protected; }
};

/// Consecutive pages of one pin that share one Location.
struct Run
    : Location,
      boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
  Pin* pin = nullptr;
  std::uint64_t pinned_at = 0;  ///< Is the address that the first page had when it was pinned.

  // These belong to RunTree.
  Run* left = nullptr;
  Run* right = nullptr;
  std::uint64_t subtree_end = 0;
};

/// An interval tree of runs, by their present addresses. Runs may overlap, and a run's pages must
/// not change while it is in the tree. It is a treap, so operations take logarithmic time.
///
/// It owns no run and allocates nothing. The caller serialises access, and a visitor must not
/// change the tree.
class RunTree {
 public:
  void insert(Run& run);
  void erase(Run& run);

  /// Returns the lowest run that overlaps `range`, or null.
  Run* first_overlap(Range range) const;
  /// Returns the first stretch of `range` that runs cover without a gap. If there is none, it is
  /// the empty range at the end of `range`.
  Range first_covered(Range range) const;

  template <typename Visit>
  void for_each_overlap(Range range, Visit visit) const {
    visit_overlaps(root_, range, visit);
  }

  /// Visits each stretch of `range` that no run covers.
  template <typename Visit>
  void for_each_gap(Range range, Visit visit) const {
    while (!range.empty()) {
      const Range covered = first_covered(range);
      if (covered.start != range.start) visit(Range{range.start, covered.start});
      range.start = covered.end;
    }
  }

 private:
  template <typename Visit>
  static void visit_overlaps(Run* node, Range range, Visit& visit) {
    for (; node && node->subtree_end > range.start; node = node->right) {
      visit_overlaps(node->left, range, visit);
      if (node->pages.start >= range.end) return;
      if (node->pages.overlaps(range)) visit(*node);
    }
  }

  /// Returns the highest end of the runs that start at or below `address`.
  std::uint64_t highest_end(std::uint64_t address) const;

  Run* root_ = nullptr;
};

}  // namespace ibemu::pinning
