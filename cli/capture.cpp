#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/output.h"
#include "link/capture_file.h"
#include "link/control.h"

namespace ibemu::cli {
namespace {

volatile std::sig_atomic_t stream_to_end = -1;

/// The daemon then sends what it still has, so the file ends with a whole packet. The alarm is for
/// a daemon or a reader that stands still.
void end_capture(int /*signal*/) {
  shutdown(stream_to_end, SHUT_WR);
  alarm(10);
}

/// Returns false if the reader has gone.
bool write_all(link::CaptureFile& file, Bytes bytes, const std::string& failure) {
  while (!bytes.empty()) {
    const ssize_t written = file.write(bytes);
    if (written < 0 && errno == EPIPE) return false;
    bytes = bytes.subspan(static_cast<std::size_t>(link::checked(written, failure.c_str())));
  }
  return true;
}

}  // namespace

int capture(const FabricChoice& fabric, const std::string& file,
            const std::vector<std::string>& ports) {
  if (file == "-" && isatty(STDOUT_FILENO) != 0) {
    throw link::Error(EINVAL,
                      "a capture is not for a terminal; try 'ibemu capture - | wireshark -k -i -'");
  }
  // First, so that a refusal leaves an earlier file alone. The connection is not kept, lest it keep
  // the fabric alive.
  const link::FileDescriptor stream =
      link::ControlClient{link::FabricDirectory{fabric.name}}.fetch("capture", {{"ports", ports}});
  const std::string failure = "cannot write " + file;
  link::CaptureFile output{
      file == "-" ? link::FileDescriptor{link::checked(dup(STDOUT_FILENO), failure.c_str())}
                  : link::create_capture_file(file)};

  stream_to_end = stream.get();
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, end_capture);
  complain("capturing, until Ctrl-C or the fabric's end");

  std::array<std::uint8_t, std::size_t{256} * 1024> buffer;
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(stream.get(), buffer.data(), buffer.size()));
    if (size <= 0 || !write_all(output, Bytes{buffer}.first(size), failure)) return EXIT_SUCCESS;
  }
}

}  // namespace ibemu::cli
