#include "switchd/capture.h"

#include <fmt/core.h>
#include <poll.h>

#include <cstring>

#include "fabric/topology/load.h"
#include "link/clock.h"

namespace ibemu::switchd {
namespace {

constexpr std::size_t kBufferSize = std::size_t{256} * 1024;
/// Wireshark takes seconds to start, and reads nothing meanwhile.
constexpr std::size_t kMaxBacklog = std::size_t{32} << 20;
constexpr int kPatienceMs = 250;

}  // namespace

void Holdup::add(Instant from, Instant until) {
  constexpr Duration kBreak = std::chrono::seconds{1};
  waited = until - from + (from - ended < kBreak ? waited : Duration{});
  ended = until;
}

Capture::Capture(link::FileDescriptor file, const fabric::Topology& topology,
                 const std::set<fabric::PortId>& ports, Warnings& warnings, Holdup& holdup)
    : file_(std::move(file)),
      warnings_(warnings),
      holdup_(holdup),
      epoch_offset_(std::chrono::system_clock::now().time_since_epoch() -
                    link::now().time_since_epoch()) {
  for (const fabric::CableSpec& cable : topology.cables) {
    if (!ports.empty() && !ports.contains(cable.a.port) && !ports.contains(cable.b.port)) continue;
    const std::string a = name_of(topology, cable.a.port);
    const std::string b = name_of(topology, cable.b.port);
    const std::uint32_t interface = encoder_.add_interface(fmt::format("{} - {}", a, b));
    ends_[cable.a.port] = {a, {.interface = interface, .outbound = true}};
    ends_[cable.b.port] = {b, {.interface = interface, .outbound = false}};
  }
}

void Capture::flush() {
  Bytes rest = encoder_.encoded();
  while (!rest.empty()) {
    const ssize_t written = file_.write(rest);
    if (written >= 0) {
      rest = rest.subspan(static_cast<std::size_t>(written));
      reader_lags_ = false;
    } else if (errno != EAGAIN) {
      // A reader may leave when it has seen enough.
      if (errno != EPIPE && errno != ECONNRESET)
        warnings_.add(std::string("the capture has stopped: ") + std::strerror(errno));
      stop();
      rest = {};
    } else if (!await_reader()) {
      break;
    }
  }
  encoder_.consume(encoder_.encoded().size() - rest.size());
}

bool Capture::await_reader() {
  if (reader_lags_) return false;
  const Instant began = link::now();
  pollfd room{.fd = fd(), .events = POLLOUT};
  reader_lags_ = poll(&room, 1, kPatienceMs) == 0;
  holdup_.add(began, link::now());
  return !reader_lags_;
}

Capture::End* Capture::admit(fabric::PortId port) {
  if (encoder_.encoded().size() >= kBufferSize && !reader_lags_) flush();
  const auto found = ends_.find(port);
  if (found == ends_.end()) return nullptr;
  if (encoder_.encoded().size() < kMaxBacklog) return &found->second;
  if (missed_++ == 0) warnings_.add("a capture has missed packets, since its reader stood still");
  return nullptr;
}

Capture::Sighting Capture::stamped(Instant now, Sighting sighting) {
  sighting.since_epoch = now.time_since_epoch() + epoch_offset_;
  sighting.missed = std::exchange(missed_, 0);
  return sighting;
}

void Capture::on_packet(Instant now, fabric::PortId from, Bytes packet) {
  if (const End* end = admit(from)) encoder_.add_packet(stamped(now, end->cable), packet);
}

void Capture::on_flow_control(Instant now, fabric::PortId from, const wire::FlowControl& packet) {
  if (const End* end = admit(from)) encoder_.add_flow_control(stamped(now, end->cable), packet);
}

void Capture::on_loopback(Instant now, fabric::PortId port, Bytes packet) {
  End* end = admit(port);
  if (end == nullptr) return;
  if (!end->loopback) end->loopback = encoder_.add_interface(end->name + " loopback");
  encoder_.add_packet(stamped(now, {.interface = *end->loopback}), packet);
}

void Capture::on_drop(Instant now, fabric::PortId where, Bytes packet, std::string_view comment) {
  End* end = admit(where);
  if (end == nullptr) return;
  if (!end->dropped) end->dropped = encoder_.add_interface(end->name + " dropped");
  encoder_.add_packet(stamped(now, {.interface = *end->dropped, .comment = comment}), packet);
}

}  // namespace ibemu::switchd
