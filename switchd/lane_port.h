#pragma once

#include "link/lane.h"
#include "link/presence.h"
#include "link/shared_memory.h"
#include "link/unix_socket.h"

namespace ibemu::switchd {

/// What lanes need of a process: a way to hand it one, and the means to wake it, which go to the
/// process at the other end.
class LanePort {
 public:
  /// Puts the process's own ends in `attachment`.
  explicit LanePort(link::Descriptors& attachment);

  link::Presence& presence() const { return presence_.as<link::Presence>(); }

  /// Fills in who the neighbour is. Returns false if the process has no room for the offer.
  bool offer(link::LaneOffer offer, const link::FileDescriptor& lane,
             const LanePort& neighbour) const;

 private:
  std::uint64_t id_;
  link::FileDescriptor presence_memory_;
  link::Mapping presence_;
  link::FileDescriptor knocker_;
  link::FileDescriptor offers_;
};

}  // namespace ibemu::switchd
