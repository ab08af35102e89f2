#pragma once

#include <deque>

#include "os/directory.h"
#include "switchd/base/warnings.h"
#include "switchd/diagnosis/failure.h"
#include "wire/time.h"

namespace ibemu::switchd::diagnosis {

/// The latest failures. A file keeps them for when the daemon has gone, however it goes.
class History {
 public:
  static constexpr std::size_t kCapacity = 200;

  History(const std::filesystem::path& path, std::string fabric, Warnings& warnings);
  History(const History&) = delete;
  ~History();

  /// Returns the new entry, or null if the failure only adds to the count of an earlier one.
  const Failure* add(Failure failure);
  /// Oldest first.
  const std::deque<Failure>& failures() const { return failures_; }

  /// Writes the file if it is time to. Returns when to call again.
  Deadline save_if_due(Instant now);
  /// Keeps the destructor from writing the file, whose directory is no longer the daemon's.
  void abandon() { is_saved_ = true; }

 private:
  void trace_flush(Failure& flush) const;
  void save();

  os::Directory folder_;
  std::string name_;
  std::string fabric_;
  Warnings& warnings_;
  std::deque<Failure> failures_;
  std::uint64_t last_id_ = 0;
  bool is_saved_;
  Instant next_save_;
};

}  // namespace ibemu::switchd::diagnosis
