#pragma once

#include <list>

#include "fabric/fabric.h"
#include "switchd/attach/node_adapters.h"
#include "switchd/base/event_loop.h"
#include "switchd/capture/capture.h"

namespace ibemu::switchd {

/// All captures of a fabric. While there is none, the fabric and its processes spend nothing on
/// them. It is the fabric's tap, and only encodes what it is shown during forwarding; the writing
/// is done in hold() and flush(), and never blocks. It is used on the daemon's one thread.
class Captures final : private fabric::Tap {
 public:
  Captures(EventLoop& loop, fabric::Fabric& fabric, NodeAdapters& adapters, Warnings& warnings)
      : loop_(loop), fabric_(fabric), adapters_(adapters), warnings_(warnings) {}
  /// Waits until the readers have taken what is left, or stand still.
  ~Captures() override { fabric_.set_tap(nullptr); }

  /// Captures everything, for as long as the fabric runs.
  void add_file(os::FileDescriptor file);
  /// Returns the reader's end of a socket. When that is shut down, the rest is sent and it ends.
  /// Any byte that the reader sends says that it is still at work on what it has.
  os::FileDescriptor add_stream(const std::set<PortId>& ports);

  bool empty() const { return entries_.empty(); }
  const CaptureWait& latest_wait() const { return latest_wait_; }
  /// Writes what the readers have room for. Returns false if some packets are left waiting.
  bool flush();
  /// From now on, no reader that stands still keeps the daemon from ending.
  void stop_waiting_soon();
  /// Returns what the slowest reader asks of the daemon. The event loop wakes when it has room
  /// again.
  Hold hold(Instant now) { return empty() ? Hold::kNothing : ask_readers(now); }
  /// Shows a dropped packet with the reason for its loss.
  void on_drop(Instant now, PortId where, Bytes packet, std::string_view comment);

 private:
  struct Entry {
    std::unique_ptr<Capture> capture;
    std::optional<Watch> watch;
    bool awaits_room = false;
  };

  Hold ask_readers(Instant now);
  Entry& add(os::FileDescriptor file, Capture::StallPolicy policy, const std::set<PortId>& ports);
  void update_tap();

  void on_packet(Instant now, PortId from, Bytes packet) override;
  void on_flow_control(Instant now, PortId from, const wire::FlowControl& packet) override;
  void on_loopback(Instant now, PortId port, Bytes packet) override;

  EventLoop& loop_;
  fabric::Fabric& fabric_;
  NodeAdapters& adapters_;
  Warnings& warnings_;
  CaptureWait latest_wait_;
  Deadline last_held_;  ///< When hold() was last called, if it held the fabric back then.
  std::list<Entry> entries_;
};

}  // namespace ibemu::switchd
