#pragma once

#include <map>

#include "ipc/rings/standstill.h"
#include "provider/bypass/offers.h"
#include "provider/bypass/uplink.h"

namespace ibemu::provider {

/// Sends each flow by its lane if it has one, and otherwise to the daemon, whom it asks for one.
class Outbound {
 public:
  explicit Outbound(Uplink& uplink) : uplink_(uplink) {}

  /// As in ipc::RingWriter.
  MutableBytes reserve(Instant now, const Flow& flow, std::size_t spare);
  void publish(std::size_t size);
  /// Asks for word when the ring that has last refused a packet on this channel has room. Returns
  /// false if it has now.
  bool await_room(std::size_t channel, std::size_t spare);
  /// When reserve() will give up on that ring, if it is a lane.
  Deadline deadline(std::size_t channel) const;

  /// Wakes the readers of what has been published. Returns as Neighbour::alert().
  bool notify(Instant now);
  /// Leaves revoked lanes, and wakes the readers that have let their grace run out.
  void review(Instant now);

  void add(BypassEnd end);
  void revoke(const ipc::BypassNotice& notice);

 private:
  /// A flow that is over in fewer packets is not worth a lane.
  static constexpr unsigned kPacketsBeforeAsking = 16;

  struct Writer {
    BypassEnd end;
    ipc::RingWriter ring{end.shared().ring};
    bool has_entered = false;
    bool has_news = false;
    bool has_one_sided_request = false;
    ipc::Standstill standstill;
  };
  struct Route {
    Flow flow;
    std::unique_ptr<Writer> lane;
    /// The lane whose end the daemon has yet to hear of. Nothing may be sent before it has.
    std::optional<ipc::BypassId> leaving;
    unsigned until_asking = kPacketsBeforeAsking;
  };

  Route& route_of(Flow flow);
  Writer* lane_to_take(Route& route);
  void leave(Route& route, ipc::BypassId lane);
  bool has_left(Route& route);
  void publish(Writer& lane, std::size_t size);

  Uplink& uplink_;
  std::map<Flow, Route> routes_;
  Flow latest_flow_;
  Route* current_ = nullptr;  ///< Its route.
  std::vector<Writer*> writers_;
  std::vector<Writer*> with_news_;
  std::vector<Route*> leaving_;
  /// For each channel, the lane that has refused its latest packet, if one has.
  std::array<Writer*, ipc::kChannelCount> full_lanes_{};
  Instant next_review_;
};

}  // namespace ibemu::provider
