// Each kind of trunk beside TCP on loopback, with no switch or adapter on either side.
// Usage: trunks [ROUNDS]
//
// A round measures every path once, so that all meet the same changes in the machine's load.
// Latency is half of the median round trip of 64 bytes. Bandwidth is that of a one-way stream, up
// to the receiver's word that all has come: the largest packets on a trunk, writes of 64 KiB on
// TCP.
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <future>

#include "bench/program.h"
#include "os/clock.h"
#include "os/file_descriptor.h"
#include "tests/trunk/drive.h"
#include "tests/trunk/far_end.h"
#include "tests/trunk/recorder.h"
#include "tests/trunk/wiring.h"
#include "trunk/udp/address.h"

namespace ibemu::trunk {
namespace {

using bench::median;
using bench::require;

constexpr std::size_t kPingSize = 64;
constexpr int kPings = 2000;
constexpr std::size_t kStreamSize = std::size_t{1} << 30;
constexpr std::size_t kWriteSize = 65536;

struct Path {
  const char* name;
  std::optional<Kind> kind;  ///< None for TCP.
  std::size_t mtu;

  std::vector<double> microseconds;
  std::vector<double> gigabytes_per_second;
};

double nanoseconds_for(const std::function<void()>& work) {
  const Instant start = os::now();
  work();
  return static_cast<double>((os::now() - start).count());
}

void record(Path& path, const std::function<void()>& ping, const std::function<void()>& stream) {
  std::vector<double> trips(kPings);
  for (double& trip : trips) trip = nanoseconds_for(ping);
  path.microseconds.push_back(median(trips) / 2000);
  path.gigabytes_per_second.push_back(kStreamSize / nanoseconds_for(stream));
}

class TrunkRun {
 public:
  explicit TrunkRun(const Path& path)
      : wiring_(*path.kind, path.mtu),
        far_(wiring_.far),
        trunk_(open_trunk(wiring_.near.identity(), wiring_.near.settings(), test_key, heard_)) {
    ask("ready");
  }

  void ping() {
    heard_.packets.clear();
    until([&] { return trunk_->send_packet(Bytes{packet_}.first(kPingSize)); });
    until([&] { return !heard_.packets.empty(); });
  }

  void stream() {
    const std::size_t count = kStreamSize / packet_.size() + 1;
    ask(kCount);
    std::size_t sent = 0;
    until([&] {
      while (sent < count && trunk_->send_packet(packet_)) ++sent;
      return sent == count;
    });
    require(ask(kCount) == std::to_string(count), "a trunk lost packets");
  }

 private:
  void until(const std::function<bool()>& is_done) {
    require(drive(*trunk_, is_done), "a trunk stalled");
  }

  std::string ask(std::string_view message) {
    until([&] { return trunk_->send_message(message); });
    until([&] { return !heard_.messages.empty(); });
    return std::exchange(heard_.messages, {}).front();
  }

  Wiring wiring_;
  FarEnd far_;
  Recorder heard_;
  std::unique_ptr<Trunk> trunk_;
  Packet packet_ = numbered_packet(0, wire::kMaxPacketSize);
};

/// One end of a connection, which blocks.
class TcpEnd {
 public:
  explicit TcpEnd(os::FileDescriptor socket) : socket_(std::move(socket)) {
    const int on = 1;
    os::checked(setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "TCP_NODELAY");
    const timeval limit{.tv_sec = 30};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      os::checked(setsockopt(socket_.get(), SOL_SOCKET, option, &limit, sizeof limit),
                  "setsockopt");
    }
  }

  void write(std::size_t size) { repeat(size, send, MSG_NOSIGNAL); }
  void read(std::size_t size) { repeat(size, recv, 0); }

 private:
  void repeat(std::size_t size, auto call, int flags) {
    while (size > 0) {
      const ssize_t done = call(socket_.get(), buffer_.data(), std::min(size, kWriteSize), flags);
      if (done < 0 && errno == EINTR) continue;
      require(os::checked(done, "TCP") > 0, "TCP's other end hung up");
      size -= done;
    }
  }

  os::FileDescriptor socket_;
  Packet buffer_ = Packet(kWriteSize);
};

std::pair<TcpEnd, TcpEnd> connect_tcp() {
  const UdpAddress address = parse_numeric({"127.0.0.1", 0})->front();
  const auto open = [] { return os::checked(socket(AF_INET, SOCK_STREAM, 0), "socket"); };
  const os::FileDescriptor listener{open()};
  UdpAddress bound{};
  socklen_t size = sizeof bound;
  os::checked(bind(listener.get(), &address.any, address.size()), "bind");
  os::checked(listen(listener.get(), 1), "listen");
  os::checked(getsockname(listener.get(), &bound.any, &size), "getsockname");
  os::FileDescriptor client{open()};
  os::checked(connect(client.get(), &bound.any, size), "connect");
  os::FileDescriptor server{os::checked(accept(listener.get(), nullptr, nullptr), "accept")};
  return {TcpEnd{std::move(client)}, TcpEnd{std::move(server)}};
}

void measure_tcp(Path& path) {
  set_loopback_mtu(path.mtu);
  auto ends = connect_tcp();
  auto served = std::async(std::launch::async, [&far = ends.second] {
    for (int ping = 0; ping <= kPings; ++ping) {
      far.read(ping < kPings ? kPingSize : kStreamSize);
      far.write(kPingSize);
    }
  });
  const auto exchange = [&near = ends.first](std::size_t size) {
    near.write(size);
    near.read(kPingSize);
  };
  record(path, [&] { exchange(kPingSize); }, [&] { exchange(kStreamSize); });
  served.get();
}

void measure_trunk(Path& path) {
  TrunkRun run{path};
  record(path, [&] { run.ping(); }, [&] { run.stream(); });
}

/// TCP comes first, with the MTU that loopback usually has.
std::vector<Path> possible_paths() {
  std::vector<Path> paths{{"TCP", std::nullopt, 65536},
                          {"shared memory", Kind::kSharedMemory, 0},
                          {"UDP, io_uring", Kind::kUdpUring, 1500},
                          {"UDP, io_uring", Kind::kUdpUring, 9000},
                          {"UDP, socket calls", Kind::kUdpPlain, 1500},
                          {"UDP, socket calls", Kind::kUdpPlain, 9000},
                          {"DPDK, net_memif", Kind::kMemif, 8000},
                          {"DPDK, net_af_packet", Kind::kAfPacket, 8000}};
  std::erase_if(paths, [](const Path& path) {
    const auto obstacle = path.kind ? obstacle_to(*path.kind) : std::nullopt;
    if (obstacle) fmt::print("Skipped {}: {}\n", path.name, *obstacle);
    return obstacle.has_value();
  });
  return paths;
}

void report(const std::vector<Path>& paths) {
  fmt::print("| Path | MTU | Latency, us | GB/s | Least and most | Against TCP |\n");
  fmt::print("|---|---|---|---|---|---|\n");
  for (const Path& path : paths) {
    const double rate = median(path.gigabytes_per_second);
    const auto [least, most] = std::ranges::minmax(path.gigabytes_per_second);
    fmt::print("| {} | {} | {:.1f} | {:.2f} | {:.2f}, {:.2f} | {:.2f}x |\n", path.name,
               path.mtu > 0 ? std::to_string(path.mtu) : "", median(path.microseconds), rate, least,
               most, rate / median(paths.front().gigabytes_per_second));
  }
}

}  // namespace
}  // namespace ibemu::trunk

int main(int argc, char** argv) try {
  using namespace ibemu::trunk;
  const unsigned rounds = argc > 1 ? ibemu::bench::number(argv[1]) : 7;
  require(rounds > 0, "usage: trunks [ROUNDS]");
  std::vector<Path> paths = possible_paths();
  for (unsigned round = 0; round < rounds; ++round) {
    for (Path& path : paths) path.kind ? measure_trunk(path) : measure_tcp(path);
  }
  report(paths);
} catch (const std::exception& error) {
  std::fprintf(stderr, "trunks: %s\n", error.what());
  return 1;
}
