#include "cli/doctor/isolation.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <optional>

#include "os/error.h"
#include "os/unix_socket.h"

namespace ibemu::cli {
namespace {

using Clock = std::chrono::steady_clock;

[[noreturn]] void act_as_child(const std::function<void(int)>& work, int output) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);  // A crash is a finding, and needs no core file.
  work(output);
  _exit(EXIT_SUCCESS);
}

std::optional<std::string> read_to_end(int fd, Clock::time_point limit) {
  std::string text;
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(limit - Clock::now()).count();
    pollfd input{.fd = fd, .events = POLLIN};
    if (left <= 0 || poll(&input, 1, static_cast<int>(left)) <= 0) return std::nullopt;
    std::array<char, 4096> buffer;
    const ssize_t size = read(fd, buffer.data(), buffer.size());
    if (size <= 0) return text;
    text.append(buffer.data(), size);
  }
}

}  // namespace

std::string run_in_child(const std::function<void(int)>& work, std::chrono::seconds timeout) {
  auto [ours, theirs] = os::socket_pair(SOCK_STREAM);
  const pid_t child = os::checked(fork(), "fork");
  if (child == 0) act_as_child(work, theirs.get());
  theirs = {};

  const std::optional<std::string> output = read_to_end(ours.get(), Clock::now() + timeout);
  if (!output) {
    kill(child, SIGKILL);  // It is not waited for: on a dead file system, even this may not end it.
    throw os::Error(ETIMEDOUT, fmt::format("it did not end in {} s", timeout.count()));
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status))
    throw os::Error(ECHILD, fmt::format("it died: {}", strsignal(WTERMSIG(status))));
  return *output;
}

}  // namespace ibemu::cli
