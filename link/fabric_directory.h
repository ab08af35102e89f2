#pragma once

#include <string>
#include <string_view>

namespace ibemu::link {

/// What `ibemu run` and `ibemu env` tell programs.
inline constexpr const char* kFabricVariable = "IBEMU_FABRIC";
inline constexpr const char* kNodeVariable = "IBEMU_NODE";
inline constexpr const char* kMemlockVariable = "IBEMU_MEMLOCK";  ///< In bytes.
inline constexpr const char* kCheckVariable = "IBEMU_CHECK";
inline constexpr const char* kQuietVariable = "IBEMU_QUIET";
/// A word for each `ibemu run` that the program is under, the innermost last.
inline constexpr const char* kRunVariable = "IBEMU_RUN";

/// The variable's value, which is empty if it is not set.
std::string_view environment(const char* variable);
/// Whether the variable is set, and not to 0.
bool is_switched_on(const char* variable);

/// /tmp/ibemu-UID.
std::string default_runtime_directory();
/// Where fabrics that have a name live: $IBEMU_RUNTIME_DIR, or else the default.
std::string runtime_directory();

/// Where the latest fabric that had no name has left its failures.
inline std::string unnamed_fabrics_failures() {
  return runtime_directory() + "/ibemu-failures.json";
}

/// Makes the directory if need be, with mode 0700. Throws if someone else could tamper with it.
void make_private_directory(const std::string& path);

/// Where a fabric's daemon and its clients meet.
class FabricDirectory {
 public:
  /// Takes a path, if it has a slash, or else a name. Without either it takes $IBEMU_FABRIC, or
  /// else the name "default". Touches nothing.
  explicit FabricDirectory(std::string_view name_or_path = {});

  /// Makes a directory that no other fabric has.
  static FabricDirectory create_unique();
  void create() const;

  /// Absolute.
  const std::string& path() const { return path_; }
  /// For messages: the name, or the path if it has none.
  const std::string& label() const { return label_; }

  // The directory may be one that the user keeps other things in, hence the prefixes.
  std::string socket() const { return path_ + "/ibemu.sock"; }
  std::string lock() const { return path_ + "/ibemu.lock"; }
  std::string log() const { return path_ + "/ibemu.log"; }
  std::string failures() const { return path_ + "/ibemu-failures.json"; }
  static constexpr std::string_view kNodes = "ibemu-nodes";

 private:
  std::string path_;
  std::string label_;
};

}  // namespace ibemu::link
