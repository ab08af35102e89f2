#include "switchd/base/program.h"

#include <fstream>

namespace ibemu::switchd {

bool may_be_stopped(const Program& program) {
  std::string status;
  std::getline(std::ifstream{"/proc/" + std::to_string(program.pid) + "/stat"}, status, '\0');
  // The state follows the program's name, which is in parentheses and may hold any character.
  const std::size_t name_end = status.rfind(") ");
  if (name_end == std::string::npos) return true;
  const char state = status[name_end + 2];
  // A zombie that is still attached has lost only its main thread, so that says nothing.
  return state == 'T' || state == 't' || state == 'Z';
}

}  // namespace ibemu::switchd
