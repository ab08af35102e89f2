#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "fabric/fabric.h"
#include "os/directory.h"
#include "switchd/kernel/counter_files.h"

namespace ibemu::switchd {

/// What programs call the adapter with this index in its node.
std::string adapter_name(std::size_t index);

/// For each node in use, the files that a kernel would show under /sys/class and /dev/infiniband.
/// The shim redirects those paths here. Failures are std::system_error.
class Sysfs {
 public:
  /// Clears what an earlier daemon left. Does not use `fabric` yet.
  Sysfs(const os::Directory& directory, const fabric::Fabric& fabric);
  Sysfs(const Sysfs&) = delete;
  ~Sysfs();
  /// Keeps the destructor from removing the files, whose directory is no longer the daemon's.
  void abandon() { is_abandoned_ = true; }

  /// Writes the node's tree if need be. Returns its root, relative to the fabric's directory.
  std::string root_of(std::size_t node);

  /// Brings a port's files up to date, if it has any. Each file changes at once.
  void update(PortId port);

  CounterFiles& counters() { return counters_; }
  /// Names the network interface whose address reaches the node, where IPoIB's would be listed.
  void set_interface(std::size_t node, const std::string& name);

 private:
  using Path = std::filesystem::path;
  using Files = std::map<std::string, std::string>;  ///< Text by relative path.

  struct WrittenPort {
    Path directory;  ///< Relative to the fabric's.
    Files files;
  };

  bool is_written(std::size_t node) const;
  void write_node(const Path& path, const NodeSpec& node);
  void write_interface(std::size_t node) const;

  const os::Directory& directory_;
  const fabric::Fabric& fabric_;
  std::map<PortId, WrittenPort> ports_;
  CounterFiles counters_{directory_, fabric_};
  std::map<std::size_t, std::string> interfaces_;
  bool is_abandoned_ = false;
};

}  // namespace ibemu::switchd
