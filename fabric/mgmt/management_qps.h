#pragma once

#include <deque>

#include "fabric/data/data_plane.h"
#include "fabric/mgmt/directed_route.h"
#include "fabric/mgmt/mad_address.h"

namespace ibemu::fabric {

struct ReceivedMad {
  Port* arrival = nullptr;  ///< It is for this port's end port.
  MadAddress from;
  wire::Mad mad;

  wire::MadHeader header() const { return wire::MadHeader::read(mad); }
};

/// QP0 and QP1 of every end port: they turn MADs into packets and back, and pass directed-route
/// SMPs on. What arrives waits in one inbox, so no agent is ever called from within another's send.
class ManagementQps {
 public:
  explicit ManagementQps(DataPlane& plane) : plane_(plane) {}

  /// Returns false if the address or the directed route makes no sense at this port.
  bool send(Instant now, Port& end_port, const MadAddress& to, wire::Mad mad);
  /// Sends `answer` back with the request's header, as a response.
  void reply(Instant now, const ReceivedMad& request, wire::MadStatus status, wire::Mad answer);

  /// As DataPlane::Management::receive().
  std::optional<DropReason> accept(Port& arrival, Bytes bytes);

  bool has_mail() const { return !inbox_.empty(); }
  /// Takes the oldest MAD from the inbox. Returns nothing if that one was only passing through.
  std::optional<ReceivedMad> take(Instant now);

 private:
  struct Letter {
    ReceivedMad received;
    bool needs_step;  ///< A directed-route SMP that has yet to be taken through this node.
  };

  bool post(const ReceivedMad& received, bool needs_step);
  bool pass_on(Instant now, Port& end_port, const DirectedStep& step, const wire::Mad& smp);
  Bytes wrap(const Port& end_port, const MadAddress& to, const wire::Mad& mad);

  DataPlane& plane_;
  std::deque<Letter> inbox_;
  std::array<std::uint8_t, wire::kMadSize + wire::kMaxOverhead> packet_{};
  Psn next_psn_;
};

/// Adds to one of PortInfo's counters, which stop at their maximum.
inline void count_saturating(std::uint16_t& counter, unsigned amount = 1) {
  counter =
      static_cast<std::uint16_t>(std::min<std::uint64_t>(std::uint64_t{counter} + amount, 0xFFFF));
}

}  // namespace ibemu::fabric
