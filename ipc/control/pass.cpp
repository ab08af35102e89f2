#include "ipc/control/pass.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <vector>

#include "ipc/control/control_client.h"
#include "ipc/control/messages/lifetime.h"
#include "ipc/devices/device_file.h"
#include "os/no_cancellation.h"

namespace ibemu::ipc {
namespace {

constexpr std::string_view kPassName = "pass";
/// A pass takes the highest descriptor number under the usual limit, which a program gets last.
constexpr int kUsualNumber = 1023;
/// A program that only wants to change its user must not hang on a daemon that has been stopped.
constexpr std::chrono::seconds kAnswerTimeout{5};

/// The program may have put a file of its own at this number since, so it is checked at each use.
constinit std::atomic<int> pass_number = -1;

bool is_pass(int fd) { return fd >= 0 && DeviceFileName{fd}.starts_with(kPassName); }

/// A pass ends with its daemon.
bool is_valid_pass(int fd) {
  pollfd hangup{.fd = fd};
  return is_pass(fd) && poll(&hangup, 1, 0) <= 0;
}

os::FileDescriptor request_pass(const FabricDirectory& fabric) {
  ControlClient daemon{fabric};
  daemon.set_timeout(kAnswerTimeout);
  os::Descriptors ends;
  daemon.call(PassRequest{}, &ends);
  if (ends.size() != 2) throw os::Error(EMFILE, "too many open files");

  // The daemon cannot supply this descriptor, since ".." would lead a client out of its container.
  const std::string path = fabric.nodes();
  const os::FileDescriptor nodes{
      os::checked(open(path.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), path.c_str())};
  os::checked(os::send_with(ends[1].get(), bytes_of(fabric.path()), {&nodes, 1}, 0), "sendmsg");
  name_device_file(ends[0], kPassName);
  return std::move(ends[0]);
}

}  // namespace

void Pass::obtain() {
  const os::NoCancellation uncancellable;
  const FabricDirectory fabric;
  if (find(fabric)) return;
  const os::FileDescriptor pass = request_pass(fabric);
  if (const int outdated = pass_number.exchange(-1); is_pass(outdated)) close(outdated);
  // These copies are not closed on exec. The first fails if the process's limit is unusually low.
  const int high = fcntl(pass.get(), F_DUPFD, kUsualNumber);
  pass_number =
      high >= 0 ? high : os::checked(fcntl(pass.get(), F_DUPFD, STDERR_FILENO + 1), "fcntl");
}

bool Pass::is_held() {
  const os::NoCancellation uncancellable;
  const int socket = pass_number;
  if (!is_valid_pass(socket)) return false;
  // A signal handler's stack may be too small for PATH_MAX bytes.
  std::array<char, 512> path{};
  const ssize_t size = recv(socket, path.data(), path.size(), MSG_PEEK | MSG_DONTWAIT);
  return size > 0 && size < std::ssize(path) && path.data() == environment(kFabricVariable);
}

void Pass::accept_inherited() noexcept {
  int none = -1;
  pass_number.compare_exchange_strong(none, kUsualNumber);
}

std::optional<Pass> Pass::find(const FabricDirectory& fabric) {
  const os::NoCancellation uncancellable;
  const int socket = pass_number;
  if (!is_valid_pass(socket)) return std::nullopt;
  std::vector<std::uint8_t> path(PATH_MAX);
  os::Descriptors nodes;
  const ssize_t size = os::receive_with(socket, path, nodes, MSG_PEEK | MSG_DONTWAIT);
  if (nodes.empty() || std::string(path.begin(), path.begin() + size) != fabric.path())
    return std::nullopt;
  return Pass{socket, std::move(nodes.front())};
}

std::optional<unsigned> Pass::number_within(unsigned first, unsigned last) {
  const int fd = pass_number.load(std::memory_order_relaxed);
  const auto number = static_cast<unsigned>(fd);
  if (number < first || number > last || !is_pass(fd)) return std::nullopt;
  return number;
}

os::FileDescriptor Pass::connect() const {
  auto [ours, theirs] = os::socket_pair(SOCK_STREAM);
  os::checked(os::send_with(socket_, bytes_of(kPassName), {&theirs, 1}, 0), "sendmsg");
  return std::move(ours);
}

}  // namespace ibemu::ipc
