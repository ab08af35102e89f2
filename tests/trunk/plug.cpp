#include "tests/trunk/plug.h"

#include <sched.h>

#include <stdexcept>

namespace ibemu::trunk {
namespace {

/// With no huge pages, no devices and no files that other DPDK programs would meet.
std::vector<std::string> eal_arguments() {
  static const std::string core = std::to_string(sched_getcpu());
  return {"--no-huge", "--no-pci", "--no-shconf",        "--no-telemetry",
          "-m",        "128",      "--lcores=0@" + core, "--log-level=*:error"};
}

}  // namespace

const Key& test_key() {
  static constexpr Key kKey{{1, 2, 3}};
  return kKey;
}

Plug Plug::from_words(std::span<char*> words) {
  if (words.size() != 7) throw std::invalid_argument("a plug is seven words");
  return {.kind = static_cast<Kind>(std::stoi(words[0])),
          .side = static_cast<Side>(std::stoi(words[1])),
          .local = words[2],
          .peer = words[3],
          .mtu = std::stoul(words[4]),
          .fabric = words[5],
          .timeout = Duration{std::stoll(words[6])}};
}

std::vector<std::string> Plug::to_words() const {
  return {std::to_string(static_cast<int>(kind)),
          std::to_string(static_cast<int>(side)),
          local,
          peer,
          std::to_string(mtu),
          fabric,
          std::to_string(timeout.count())};
}

MediumSettings Plug::settings() const {
  if (kind == Kind::kSharedMemory) return SharedMemorySettings{local, side};
  if (kind == Kind::kMemif || kind == Kind::kAfPacket) {
    return DpdkSettings{
        .eal_arguments = eal_arguments(), .port = local, .peer_mac = peer, .mtu = mtu};
  }
  return UdpSettings{
      .local = local, .peer = peer, .mtu = mtu, .use_io_uring = kind == Kind::kUdpUring};
}

}  // namespace ibemu::trunk
