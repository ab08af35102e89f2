#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "cli/commands/commands.h"
#include "cli/terminal/output.h"
#include "ipc/control/control_client.h"
#include "ipc/control/messages/devices.h"
#include "os/capture_file.h"
#include "os/clock.h"

namespace ibemu::cli {
namespace {

using namespace std::chrono_literals;

/// The daemon hears of the reader's progress this often, which is well within its timeout.
constexpr std::chrono::milliseconds kReportInterval = 50ms;
/// A daemon or a reader may stand still for this long once the user has asked for the end.
constexpr unsigned kDrainSeconds = 10;

volatile std::sig_atomic_t stream_to_end = -1;
volatile std::sig_atomic_t is_interrupted = 0;

/// Asks the daemon to end the stream. It then sends what it still has, so the file ends with a
/// whole packet.
void end_capture(int /*signal*/) {
  shutdown(stream_to_end, SHUT_WR);
  is_interrupted = 1;
  alarm(kDrainSeconds);
}

/// Copies the daemon's stream to the output. The daemon cannot see the output's reader, and would
/// take a slow one for one that stands still, so this sends it a byte whenever the reader advances.
class Relay {
 public:
  Relay(int stream, os::FileDescriptor output, std::string failure)
      : stream_(stream), output_(std::move(output)), failure_(std::move(failure)) {}

  /// Returns at the end of the stream, or when the reader has gone.
  void run() {
    while (written_ < received_.size() || receive()) {
      if (!write_some()) return;
      if (os::now() >= next_report_) report();
    }
  }

 private:
  /// Returns false at the end of the stream.
  bool receive() {
    if (written_ == received_.size()) {
      received_.clear();
      written_ = 0;
    }
    std::array<std::uint8_t, std::size_t{256} * 1024> buffer;
    const ssize_t size = TEMP_FAILURE_RETRY(read(stream_, buffer.data(), buffer.size()));
    if (size > 0) received_.insert(received_.end(), buffer.begin(), buffer.begin() + size);
    return size > 0;
  }

  /// Returns false if the reader has gone.
  bool write_some() {
    pollfd room{.fd = output_.fd(), .events = POLLOUT};
    if (poll(&room, 1, static_cast<int>(kReportInterval.count())) <= 0) return true;
    const Bytes rest = Bytes{received_}.subspan(written_);
    const ssize_t size = output_.write(rest.first(std::min(rest.size(), output_.room())));
    if (size < 0 && errno == EPIPE) return false;
    written_ += static_cast<std::size_t>(os::checked(size, failure_.c_str()));
    return true;
  }

  void report() {
    next_report_ = os::now() + kReportInterval;
    const bool has_advanced = output_.has_advanced();
    if (has_advanced && is_interrupted != 0) alarm(kDrainSeconds);
    // Even an empty send fails once either side has ended the capture. The rest of the stream is
    // then taken at once, so that the daemon need not wait for the reader.
    const bool is_ending =
        send(stream_, "", has_advanced ? 1 : 0, MSG_DONTWAIT) < 0 && errno == EPIPE;
    while (is_ending && receive()) continue;
  }

  int stream_;
  os::CaptureFile output_;
  std::string failure_;
  std::vector<std::uint8_t> received_;
  std::size_t written_ = 0;  ///< Says how much of `received_` the output has.
  Instant next_report_;
};

}  // namespace

int capture(const FabricChoice& fabric, const std::string& file,
            const std::vector<std::string>& ports) {
  if (file == "-" && isatty(STDOUT_FILENO) != 0) {
    throw os::Error(EINVAL,
                    "a capture is not for a terminal; try 'ibemu capture - | wireshark -k -i -'");
  }
  // The request comes first, so that a refusal leaves an earlier file alone. The connection is not
  // kept, since it would keep a transient fabric running.
  const os::FileDescriptor stream =
      ipc::ControlClient{ipc::FabricDirectory{fabric.name}}.fetch(ipc::CaptureRequest{ports});
  const std::string failure = "cannot write " + file;
  Relay relay{stream.get(),
              file == "-" ? os::FileDescriptor{os::checked(dup(STDOUT_FILENO), failure.c_str())}
                          : os::create_capture_file(file),
              failure};

  stream_to_end = stream.get();
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, end_capture);
  complain("capturing, until Ctrl-C or the fabric's end");

  relay.run();
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
