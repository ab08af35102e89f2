#include "tests/trunk/process.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <thread>
#include <tuple>

#include "os/clock.h"
#include "os/file_descriptor.h"

namespace ibemu::trunk {

Process::Process(std::vector<std::string> command) {
  std::vector<char*> argv(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  id_ = os::checked(fork(), "fork");
  if (id_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // DPDK's descriptors are not close-on-exec, and a copy would keep an address taken.
  closefrom(STDERR_FILENO + 1);
  execvp(argv[0], argv.data());
  _exit(127);
}

Process::~Process() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  std::ignore = wait();
}

void Process::stop() const {
  os::checked(kill(id_, SIGSTOP), "kill");
  siginfo_t info{};
  TEMP_FAILURE_RETRY(waitid(P_PID, id_, &info, WSTOPPED | WEXITED | WNOWAIT));
}

bool Process::falls_asleep(Duration limit) const {
  for (const Instant latest = os::now() + limit; os::now() < latest; std::this_thread::yield()) {
    std::string line;
    std::getline(std::ifstream{"/proc/" + std::to_string(id_) + "/stat"}, line);
    if (line.find(") S ") != std::string::npos) return true;
  }
  return false;
}

void Process::resume() const { os::checked(kill(id_, SIGCONT), "kill"); }

bool Process::wait() {
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(id_, &status, 0));
  id_ = 0;
  return status == 0;
}

}  // namespace ibemu::trunk
