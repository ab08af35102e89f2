#pragma once

#include <map>
#include <string>

#include "fabric/observers.h"
#include "link/file_descriptor.h"
#include "switchd/warnings.h"
#include "wire/pcapng.h"

namespace ibemu::switchd {

/// Writes what crosses the fabric to a pcapng file, with an interface for each cable. If the file
/// cannot be written, the capture stops with a warning and the fabric goes on.
class Capture final : public fabric::Tap {
 public:
  Capture(link::FileDescriptor file, const fabric::Topology& topology, Warnings& warnings);
  ~Capture() override { flush(); }

  void flush();

  void on_packet(Instant now, fabric::PortId from, Bytes packet) override;
  void on_flow_control(Instant now, fabric::PortId from, const wire::FlowControl& packet) override;
  void on_loopback(Instant now, fabric::PortId port, Bytes packet) override;
  /// A dropped packet is already in the file, on the cable that brought it.
  void on_drop(Instant, fabric::PortId, DropReason, Bytes) override {}

 private:
  using Sighting = wire::PcapngEncoder::Sighting;

  /// Also writes out the buffer if it is full.
  Sighting sighting(Instant now, Sighting place);

  link::FileDescriptor file_;
  Warnings& warnings_;
  wire::PcapngEncoder encoder_;
  Duration epoch_offset_;
  std::map<fabric::PortId, Sighting> cable_ends_;
  struct Loopback {
    std::string name;
    std::optional<std::uint32_t> interface;  ///< Added on first use.
  };
  std::map<fabric::PortId, Loopback> loopbacks_;
};

}  // namespace ibemu::switchd
