#pragma once

#include <list>

#include "fabric/fabric.h"
#include "switchd/base/event_loop.h"
#include "switchd/capture/capture.h"

namespace ibemu::switchd {

class Hosts;

/// All captures of a fabric. While there is none, the fabric and its processes spend nothing on
/// them.
class Captures final : private fabric::Tap {
 public:
  Captures(EventLoop& loop, fabric::Fabric& fabric, Hosts& hosts, Warnings& warnings)
      : loop_(loop), fabric_(fabric), hosts_(hosts), warnings_(warnings) {}

  /// Captures everything, for as long as the fabric runs.
  void add_file(os::FileDescriptor file);
  /// Returns the reader's end of a socket. When that is shut down, the rest is sent and it ends.
  /// Any byte that the reader sends says that it is still at work on what it has.
  os::FileDescriptor add_stream(const std::set<PortId>& ports);

  bool empty() const { return entries_.empty(); }
  const Holdup& holdup() const { return holdup_; }
  /// Returns false if some reader has left packets waiting.
  bool flush();
  /// From now on, no reader that stands still keeps the daemon from ending.
  void limit_patience();
  /// What the slowest reader asks of the daemon. The event loop wakes when that one has room again.
  Hold hold(Instant now) { return empty() ? Hold::kNothing : ask_readers(now); }
  void on_drop(Instant now, PortId where, Bytes packet, std::string_view comment);

 private:
  struct Entry {
    std::unique_ptr<Capture> capture;
    std::optional<Watch> watch;
    bool awaits_room = false;
  };

  Hold ask_readers(Instant now);
  Entry& add(os::FileDescriptor file, Capture::Patience patience, const std::set<PortId>& ports);
  void announce();

  void on_packet(Instant now, PortId from, Bytes packet) override;
  void on_flow_control(Instant now, PortId from, const wire::FlowControl& packet) override;
  void on_loopback(Instant now, PortId port, Bytes packet) override;

  EventLoop& loop_;
  fabric::Fabric& fabric_;
  Hosts& hosts_;
  Warnings& warnings_;
  Holdup holdup_;
  Deadline last_held_;  ///< When hold() was last called, if it held the fabric back then.
  std::list<Entry> entries_;
};

}  // namespace ibemu::switchd
