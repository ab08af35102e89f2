#pragma once

#include <filesystem>
#include <map>

#include "fabric/fabric.h"
#include "os/directory.h"

namespace ibemu::switchd {

/// The `counters` directories of sysfs. Linux reads the hardware when such a file is read, but
/// these are plain files. They are rewritten when a program looks one up, and from then on every
/// so often, for the programs that keep them open or come by a relative path.
///
/// It reads the fabric's counters and writes files, so it is called between two turns of
/// forwarding, on the daemon's one thread.
class CounterFiles {
 public:
  CounterFiles(const os::Directory& base, const fabric::Fabric& fabric)
      : base_(base), fabric_(fabric) {}

  /// Writes a port's files for the first time. `directory` is relative to the base. Throws
  /// std::system_error.
  void create(PortId port, const std::filesystem::path& directory);
  /// Rewrites a node's files now, and has refresh() keep them current.
  void watch(const NodeSpec& node);

  /// Rewrites the watched files if it is time to. Returns when to call again, or nothing if they
  /// have stopped changing. Set `may_change_unseen` while packets can move without waking the
  /// daemon.
  Deadline refresh(Instant now, bool may_change_unseen);
  bool is_due(Instant now) const { return !watched_.empty() && now >= next_refresh_; }

 private:
  struct Directory {
    std::filesystem::path path;
    wire::PerformanceCounters written;
  };

  bool update(PortId port, Directory& directory) const;

  const os::Directory& base_;
  const fabric::Fabric& fabric_;
  std::map<PortId, Directory> directories_;
  std::map<PortId, Directory*> watched_;
  Instant next_refresh_;
};

}  // namespace ibemu::switchd
