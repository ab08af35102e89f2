#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace ibemu::switchd {

/// Who is behind an attachment. Explanations still name it after it has gone.
struct Program {
  pid_t pid = 0;  ///< Zero if it is in a PID namespace that the daemon cannot see.
  std::string name;
  std::string runs;  ///< Its $IBEMU_RUN.
  bool is_checked = false;
  std::string fatal;  ///< Why its adapter has failed, if it has.

  bool has_failed() const { return !fatal.empty(); }
  /// Returns why the adapter has failed, in words.
  std::string failure_text() const { return fatal; }
  bool is_under(std::string_view run) const { return runs.find(run) != std::string::npos; }
  bool is_directly_under(std::string_view run) const { return runs.ends_with(run); }
};

/// Whether the program is stopped by a signal or a debugger, or else the daemon cannot tell, as for
/// one in another PID namespace.
bool may_be_stopped(const Program& program);

/// Such as "ib_write_bw, pid 4711".
inline std::string name_of(const Program& program) {
  if (program.pid == 0) return program.name;
  return program.name + (program.name.empty() ? "pid " : ", pid ") + std::to_string(program.pid);
}

}  // namespace ibemu::switchd
