#pragma once

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <unordered_map>

#include "transport/base/resource.h"

namespace ibemu::transport {

class SharedReceiveQueue;

/// An XRC domain: the SRQs that its target QPs may deliver to. It owns neither. All of them belong
/// to one adapter, and callers serialise access as for that adapter.
class XrcDomain : public Resource {
 public:
  /// The part of a target QP that takes receives from the domain's SRQs. It leaves the domain when
  /// it is destroyed.
  class Target : public boost::intrusive::list_base_hook<
                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    virtual ~Target() = default;
    /// The SRQ is being destroyed, perhaps while this target is filling one of its receives.
    virtual void forget(const SharedReceiveQueue& srq) = 0;
  };

  void add(Target& target) { targets_.push_back(target); }
  void add(SharedReceiveQueue& srq);
  /// Calls Target::forget() on every target, if one of them is filling a receive of the SRQ's.
  void remove(SharedReceiveQueue& srq);
  /// Returns null if the domain has no such SRQ, or if that is the parent process's.
  SharedReceiveQueue* find_srq(std::uint32_t number) const;

 private:
  std::unordered_map<std::uint32_t, SharedReceiveQueue*> srqs_;
  boost::intrusive::list<Target, boost::intrusive::constant_time_size<false>> targets_;
};

}  // namespace ibemu::transport
