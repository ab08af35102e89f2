#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "fabric/fabric.h"
#include "os/directory.h"
#include "switchd/base/warnings.h"
#include "switchd/kernel/sysfs/counter_files.h"

namespace ibemu::switchd {

/// Returns what programs call the adapter with this index in its node.
std::string adapter_name(std::size_t index);

/// Keeps, for each node in use, the files that a kernel would show under /sys/class and
/// /dev/infiniband. The shim redirects those paths here.
///
/// It reads the fabric and writes files, so it is called between two turns of forwarding, on the
/// daemon's one thread. What cannot be written throws std::system_error, except where noted.
class Sysfs {
 public:
  /// Clears what an earlier daemon left in the fabric's directory.
  Sysfs(const os::Directory& directory, const fabric::Fabric& fabric, Warnings& warnings);
  Sysfs(const Sysfs&) = delete;
  ~Sysfs();
  /// Keeps the destructor from removing the files, whose directory is no longer the daemon's.
  void abandon() { is_abandoned_ = true; }

  /// Writes the node's tree if need be. Returns its root, relative to the fabric's directory.
  std::string root_of(std::size_t node);

  /// Brings a port's files up to date, if it has any. No reader sees half a file. If that fails it
  /// warns, and retry_if_due() tries again.
  void update(PortId port);
  /// Returns when to call again.
  Deadline retry_if_due(Instant now);

  CounterFiles& counters() { return counters_; }

  /// Names the network interface whose address reaches the node, where IPoIB's would be listed.
  void set_interface(std::size_t node, const std::string& name);

 private:
  using Path = std::filesystem::path;
  using Files = std::map<std::string, std::string>;  ///< It maps a relative path to its text.

  struct WrittenPort {
    Path directory;  ///< It is relative to the fabric's directory.
    Files files;
  };

  bool is_written(std::size_t node) const;
  void write_node(const Path& path, const NodeSpec& node);
  void write_changes(PortId port, WrittenPort& written);
  void write_interface(std::size_t node) const;

  const os::Directory& directory_;
  const fabric::Fabric& fabric_;
  Warnings& warnings_;
  std::map<PortId, WrittenPort> ports_;
  std::set<PortId> stale_ports_;
  Instant next_retry_;
  CounterFiles counters_{directory_, fabric_};
  std::map<std::size_t, std::string> interfaces_;
  bool is_abandoned_ = false;
};

}  // namespace ibemu::switchd
