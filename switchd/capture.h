#pragma once

#include <map>
#include <set>
#include <string>

#include "fabric/observers.h"
#include "link/capture_file.h"
#include "switchd/warnings.h"
#include "wire/pcapng.h"

namespace ibemu::switchd {

/// The latest spell in which the fabric has had to wait for the readers of its captures.
struct Holdup {
  void add(Instant from, Instant until);

  Instant ended;
  Duration waited{};
};

/// Writes what crosses the fabric as pcapng, with an interface for each cable. If that fails, the
/// capture stops and the fabric goes on.
///
/// A slow reader slows the fabric down and misses nothing. If the descriptor does not block, a
/// reader that stands still is left behind, and misses packets until it reads again.
class Capture final : public fabric::Tap {
 public:
  /// Takes the cables of `ports`, or all if there are none.
  Capture(link::FileDescriptor file, const fabric::Topology& topology,
          const std::set<fabric::PortId>& ports, Warnings& warnings, Holdup& holdup);
  /// Gives a reader that has been left behind another chance.
  ~Capture() override {
    reader_lags_ = false;
    flush();
  }

  void flush();
  bool is_flushed() const { return encoder_.encoded().empty(); }
  /// Takes no more packets.
  void stop() {
    ends_.clear();
    is_stopped_ = true;
  }
  bool has_ended() const { return is_stopped_ && is_flushed(); }
  int fd() const { return file_.fd(); }

  void on_packet(Instant now, fabric::PortId from, Bytes packet) override;
  void on_flow_control(Instant now, fabric::PortId from, const wire::FlowControl& packet) override;
  void on_loopback(Instant now, fabric::PortId port, Bytes packet) override;
  void on_drop(Instant now, fabric::PortId where, Bytes packet, std::string_view comment);

 private:
  using Sighting = wire::PcapngEncoder::Sighting;

  struct End {
    std::string name;
    Sighting cable;
    // Interfaces that are added on first use.
    std::optional<std::uint32_t> loopback;
    std::optional<std::uint32_t> dropped;
  };

  /// Null if the port is not captured, or there is no room for its packet.
  End* admit(fabric::PortId port);
  Sighting stamped(Instant now, Sighting sighting);
  bool await_reader();

  link::CaptureFile file_;
  Warnings& warnings_;
  Holdup& holdup_;
  wire::PcapngEncoder encoder_;
  Duration epoch_offset_;
  std::map<fabric::PortId, End> ends_;
  bool is_stopped_ = false;
  bool reader_lags_ = false;
  std::uint64_t missed_ = 0;
};

}  // namespace ibemu::switchd
