#pragma once

#include <map>
#include <string>

#include "topology/topology.h"
#include "wire/causes/incident.h"

namespace ibemu::switchd::diagnosis {

/// The packets from one port to one QP.
struct Flow {
  Lid from;
  Lid to;
  Qpn qp;

  auto operator<=>(const Flow&) const = default;
};

inline Flow outward(const Ends& ends) { return {ends.lid, ends.peer_lid, ends.peer_qp}; }
inline Flow homeward(const Ends& ends) { return {ends.peer_lid, ends.lid, ends.qp}; }

/// A dropped packet.
struct DropRecord {
  /// What a drop can explain. One of each is kept, so that its consequences do not hide it.
  enum class Role : std::uint8_t {
    kLoss,     ///< Silence.
    kRefusal,  ///< A NAK.
    kSymptom,  ///< Only that packets do arrive.
  };
  static Role role_of(DropReason reason);

  Flow flow;
  Instant time;
  PortId where;
  DropReason reason = DropReason::kBadLength;
  std::string cause;
  Qpn sender;  ///< As the packet names it, or else as its receiver believes.
};

/// The latest drops of the flows that have had some lately.
class DropLog {
 public:
  void add(DropRecord clue);
  /// Null if there has been none since then.
  const DropRecord* find(const Flow& flow, DropRecord::Role role, Instant since) const;

 private:
  using Table = std::map<std::pair<Flow, DropRecord::Role>, DropRecord>;

  Table recent_;
  Table older_;  ///< What `recent_` held when it was last full.
};

}  // namespace ibemu::switchd::diagnosis
