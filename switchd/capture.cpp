#include "switchd/capture.h"

#include <fmt/core.h>

#include <cstring>

#include "fabric/topology/load.h"
#include "link/clock.h"

namespace ibemu::switchd {

Capture::Capture(link::FileDescriptor file, const fabric::Topology& topology, Warnings& warnings)
    : file_(std::move(file)),
      warnings_(warnings),
      epoch_offset_(std::chrono::system_clock::now().time_since_epoch() -
                    link::now().time_since_epoch()) {
  for (const fabric::CableSpec& cable : topology.cables) {
    const std::string a = name_of(topology, cable.a.port);
    const std::string b = name_of(topology, cable.b.port);
    const std::uint32_t interface = encoder_.add_interface(fmt::format("{} - {}", a, b));
    cable_ends_[cable.a.port] = {.interface = interface, .outbound = true};
    cable_ends_[cable.b.port] = {.interface = interface, .outbound = false};
    loopbacks_[cable.a.port].name = a + " loopback";
    loopbacks_[cable.b.port].name = b + " loopback";
  }
}

void Capture::flush() {
  for (Bytes rest = encoder_.encoded(); file_ && !rest.empty();) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(file_.get(), rest.data(), rest.size()));
    if (written < 0) {
      warnings_.add(std::string("the capture has stopped: ") + std::strerror(errno));
      file_ = {};
    } else {
      rest = rest.subspan(static_cast<std::size_t>(written));
    }
  }
  encoder_.clear();
}

Capture::Sighting Capture::sighting(Instant now, Sighting place) {
  constexpr std::size_t kBufferSize = std::size_t{256} * 1024;
  if (encoder_.encoded().size() >= kBufferSize) flush();
  place.since_epoch = now.time_since_epoch() + epoch_offset_;
  return place;
}

void Capture::on_packet(Instant now, fabric::PortId from, Bytes packet) {
  if (file_) encoder_.add_packet(sighting(now, cable_ends_.at(from)), packet);
}

void Capture::on_flow_control(Instant now, fabric::PortId from, const wire::FlowControl& packet) {
  if (file_) encoder_.add_flow_control(sighting(now, cable_ends_.at(from)), packet);
}

void Capture::on_loopback(Instant now, fabric::PortId port, Bytes packet) {
  const auto found = loopbacks_.find(port);
  if (!file_ || found == loopbacks_.end()) return;
  auto& [name, interface] = found->second;
  if (!interface) interface = encoder_.add_interface(name);
  encoder_.add_packet(sighting(now, {.interface = *interface}), packet);
}

}  // namespace ibemu::switchd
