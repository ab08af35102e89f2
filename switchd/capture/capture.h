#pragma once

#include <map>
#include <set>
#include <string>

#include "fabric/base/observers.h"
#include "os/capture_file.h"
#include "switchd/base/warnings.h"
#include "wire/pcapng.h"

namespace ibemu::switchd {

/// The latest spell in which the fabric has had to wait for the readers of its captures.
struct Holdup {
  void add(Instant from, Instant until);

  Instant ended;
  Duration waited{};
};

/// What the daemon must leave undone for now, so that the readers of its captures can catch up.
enum class Hold : std::uint8_t {
  kNothing,
  /// It takes no packets from programs. Management and trunks go on, since they have timeouts.
  kPrograms,
  kEverything,
};

/// Writes what crosses the fabric as pcapng, with an interface for each cable. If that fails, the
/// capture stops and the fabric goes on.
///
/// What the reader has not taken yet is the *backlog*. A slow reader misses nothing, because the
/// daemon holds the fabric back as hold() tells it to. Only the destructor waits.
class Capture final : public fabric::Tap {
 public:
  /// What becomes of a reader that stands still while the backlog is full.
  enum class Patience : std::uint8_t {
    kLimited,  ///< It misses packets until it reads again.
    kEndless,  ///< The fabric waits for it.
    kEnding,   ///< The fabric has been told to stop, and waits for it only a while longer.
  };

  /// Takes the cables of `ports`, or all if there are none.
  Capture(os::FileDescriptor file, Patience patience, const Topology& topology,
          const std::set<PortId>& ports, Warnings& warnings);
  /// Hands over the backlog, for as long as the reader goes on taking it.
  ~Capture() override;

  /// Writes as much of the backlog as there is room for.
  void flush();
  /// Flushes if the backlog is too long, and says what follows if it still is.
  Hold hold(Instant now);
  /// For a reader that reports its own progress.
  void note_progress(Instant now) { last_progress_ = now; }
  void limit_patience() {
    if (patience_ == Patience::kEndless) patience_ = Patience::kEnding;
  }
  bool is_flushed() const { return backlog() == 0; }
  /// Takes no more packets.
  void stop() {
    ends_.clear();
    is_stopped_ = true;
  }
  bool has_ended() const { return is_stopped_ && is_flushed(); }
  int fd() const { return file_.fd(); }

  void on_packet(Instant now, PortId from, Bytes packet) override;
  void on_flow_control(Instant now, PortId from, const wire::FlowControl& packet) override;
  void on_loopback(Instant now, PortId port, Bytes packet) override;
  void on_drop(Instant now, PortId where, Bytes packet, std::string_view comment);

 private:
  /// The backlog of a reader that keeps reading.
  static constexpr std::size_t kBufferSize = std::size_t{256} * 1024;

  using Sighting = wire::PcapngEncoder::Sighting;

  struct End {
    std::string name;
    Sighting cable;
    // Interfaces that are added on first use.
    std::optional<std::uint32_t> loopback;
    std::optional<std::uint32_t> dropped;
  };

  /// Null if the port is not captured, or there is no room for its packet.
  End* admit(PortId port);
  Sighting stamped(Instant now, Sighting sighting);
  std::size_t backlog() const { return encoder_.encoded().size(); }
  bool has_lost_patience(Instant now) const;

  os::CaptureFile file_;
  Patience patience_;
  Warnings& warnings_;
  wire::PcapngEncoder encoder_;
  Duration epoch_offset_;
  std::map<PortId, End> ends_;
  bool is_stopped_ = false;
  /// The fabric is held back while the backlog is longer than this.
  std::size_t allowed_backlog_ = kBufferSize;
  Instant last_progress_;
  bool is_left_behind_ = false;
  std::uint64_t missed_ = 0;
};

}  // namespace ibemu::switchd
