// What Linux and the dynamic loader would make of a command, found out without running it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace ibemu::cli {

struct Executable {
  /// The file that would run: found by PATH, and for a script its interpreter. Throws with ENOENT
  /// if there is none, with EACCES if it may not be run, and with ENOEXEC if it is not in ELF.
  static Executable find(const std::string& command);

  /// Whether it is for the same machine as ibemu. Only then is `loader` filled in.
  bool is_native() const;
  bool is_static() const;
  /// Whether it is for glibc, as libibemu.so is, and not for another C library.
  bool uses_our_loader() const;
  /// The files of the shared libraries that it needs, by soname; empty for one that is missing.
  std::map<std::string, std::string> libraries() const;

  std::string path;
  bool is_64_bit = false;
  std::uint16_t machine = 0;
  std::optional<std::string> loader;
};

}  // namespace ibemu::cli
