#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>

#include "os/directory.h"
#include "switchd/base/warnings.h"
#include "switchd/diagnosis/correlation/failure_log.h"
#include "wire/time.h"

namespace ibemu::switchd::diagnosis {

/// Owns the log of the latest failures, and keeps a copy of it in a file, from which `ibemu why`
/// reads when the daemon has gone, however it went. If the file cannot be written, it adds a
/// warning. It is used on the daemon's one thread.
class History {
 public:
  /// `fabric` is the name that goes into the file.
  History(const std::filesystem::path& path, std::string fabric, Warnings& warnings);
  History(const History&) = delete;
  /// Writes the file if it is out of date.
  ~History();

  FailureLog& log() { return log_; }
  /// The oldest comes first.
  const std::deque<Failure>& failures() const { return log_.failures(); }

  /// Writes the file if it is out of date and was not written just now. Returns when to call again.
  Deadline save_if_due(Instant now);
  /// Keeps the destructor from writing the file, whose directory is no longer the daemon's.
  void abandon() { saved_version_ = log_.version(); }

 private:
  bool is_saved() const { return saved_version_ == log_.version(); }
  void save();

  os::Directory folder_;
  std::string name_;
  std::string fabric_;
  Warnings& warnings_;
  FailureLog log_;
  /// It is empty while the file is that of an earlier fabric, which must not pass for this one's.
  std::optional<std::uint64_t> saved_version_;
  Instant next_save_;
};

}  // namespace ibemu::switchd::diagnosis
