#pragma once

#include <string>
#include <string_view>

#include "ipc/control/environment.h"

namespace ibemu::ipc {

/// Returns /tmp/ibemu-UID, for the user that the process started as.
std::string default_runtime_directory();
/// Returns the directory in which named fabrics live: $IBEMU_RUNTIME_DIR, or else the default.
std::string runtime_directory();

/// Returns the file in which the latest fabric that had no name has left its failures.
inline std::string unnamed_fabrics_failures() {
  return runtime_directory() + "/ibemu-failures.json";
}

/// Makes the directory if need be, with mode 0700. Throws if someone else could tamper with it.
void make_private_directory(const std::string& path);

/// Names the directory in which a fabric's daemon and its clients meet, and the files in it. An
/// object is only a path: it holds nothing open, and the directory need not exist.
class FabricDirectory {
 public:
  /// Takes a path, if it has a slash, or else a name. Without either it takes $IBEMU_FABRIC, or
  /// else the name "default". It creates nothing, but for a name it throws if another user could
  /// tamper with the runtime directory.
  explicit FabricDirectory(std::string_view name_or_path = {});

  /// Makes a directory that no other fabric has.
  static FabricDirectory create_unique();
  /// Makes the directory if need be, as make_private_directory() does.
  void create() const;

  /// Returns the absolute path.
  const std::string& path() const { return path_; }
  /// Returns what messages call the fabric: its name, or its path if it has none.
  const std::string& label() const { return label_; }

  // The directory may be one that the user keeps other things in, hence the prefixes.
  static constexpr const char* kSocket = "ibemu.sock";
  static constexpr const char* kLock = "ibemu.lock";
  static constexpr const char* kLog = "ibemu.log";
  static constexpr const char* kFailures = "ibemu-failures.json";
  static constexpr const char* kNodes = "ibemu-nodes";

  std::string socket() const { return path_ + "/" + kSocket; }
  std::string lock() const { return path_ + "/" + kLock; }
  std::string log() const { return path_ + "/" + kLog; }
  std::string failures() const { return path_ + "/" + kFailures; }
  std::string nodes() const { return path_ + "/" + kNodes; }

 private:
  std::string path_;
  std::string label_;
};

}  // namespace ibemu::ipc
