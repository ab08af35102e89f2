#include "provider/pinning/run_tree.h"

#include <functional>

#include "wire/chance.h"

namespace ibemu::pinning {
namespace {

bool comes_before(const Run& one, const Run& other) {
  if (one.pages.start != other.pages.start) return one.pages.start < other.pages.start;
  return std::less{}(&one, &other);
}

std::uint64_t priority_of(const Run* run) { return roll(0, reinterpret_cast<std::uintptr_t>(run)); }

std::uint64_t end_of(const Run* subtree) { return subtree ? subtree->subtree_end : 0; }

Run* with_end_updated(Run* node) {
  node->subtree_end = std::max({node->pages.end, end_of(node->left), end_of(node->right)});
  return node;
}

/// All of `low` must come before all of `high`.
Run* join(Run* low, Run* high) {
  if (!low || !high) return low ? low : high;
  if (priority_of(low) > priority_of(high)) {
    low->right = join(low->right, high);
    return with_end_updated(low);
  }
  high->left = join(low, high->left);
  return with_end_updated(high);
}

/// Divides a subtree into the runs before `pivot` and those after it. The pivot is in neither.
void divide(Run* node, const Run& pivot, Run*& before, Run*& after) {
  if (!node || node == &pivot) {
    before = node ? node->left : nullptr;
    after = node ? node->right : nullptr;
  } else if (comes_before(*node, pivot)) {
    divide(node->right, pivot, node->right, after);
    before = with_end_updated(node);
  } else {
    divide(node->left, pivot, before, node->left);
    after = with_end_updated(node);
  }
}

}  // namespace

void RunTree::insert(Run& run) {
  Run* before = nullptr;
  Run* after = nullptr;
  divide(root_, run, before, after);
  run.left = run.right = nullptr;
  root_ = join(join(before, with_end_updated(&run)), after);
}

void RunTree::erase(Run& run) {
  Run* before = nullptr;
  Run* after = nullptr;
  divide(root_, run, before, after);
  root_ = join(before, after);
}

Run* RunTree::first_overlap(Range range) const {
  for (Run* node = root_; node;) {
    if (end_of(node->left) > range.start) {
      node = node->left;
    } else if (node->pages.end > range.start) {
      return node->pages.overlaps(range) ? node : nullptr;
    } else {
      node = node->right;
    }
  }
  return nullptr;
}

Range RunTree::first_covered(Range range) const {
  const Run* first = first_overlap(range);
  if (!first) return {range.end, range.end};
  Range covered = first->pages;
  while (covered.end < range.end) {
    const std::uint64_t end = highest_end(covered.end);
    if (end == covered.end) break;
    covered.end = end;
  }
  return covered.intersection(range);
}

std::uint64_t RunTree::highest_end(std::uint64_t address) const {
  std::uint64_t end = 0;
  for (const Run* node = root_; node;) {
    if (node->pages.start > address) {
      node = node->left;
    } else {
      end = std::max({end, node->pages.end, end_of(node->left)});
      node = node->right;
    }
  }
  return end;
}

}  // namespace ibemu::pinning
