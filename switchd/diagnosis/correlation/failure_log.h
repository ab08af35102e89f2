#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "switchd/diagnosis/correlation/failure.h"

namespace ibemu::switchd::diagnosis {

/// Keeps the latest failures. It numbers them, links each flush to the error behind it, and counts
/// repeats instead of listing them. It calls nothing, and is used on one thread.
class FailureLog {
 public:
  static constexpr std::size_t kCapacity = 200;

  /// Returns the new entry, which is valid until the next call, or null if the failure only adds to
  /// the count of an earlier one. A full log gives up its oldest intended failure, or else its
  /// oldest of all.
  const Failure* add(Failure failure);

  /// The oldest comes first.
  const std::deque<Failure>& failures() const { return failures_; }
  /// Returns a number that grows with every change, and is zero before the first.
  std::uint64_t version() const { return version_; }

 private:
  void link_to_parent(Failure& flush) const;

  std::deque<Failure> failures_;
  std::uint64_t last_id_ = 0;
  std::uint64_t version_ = 0;
};

}  // namespace ibemu::switchd::diagnosis
