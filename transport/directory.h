#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "transport/base/host.h"

namespace ibemu::transport {

class QueuePair;
class SharedReceiveQueue;

/// Everything that a packet can address: QPs, XRC SRQs and multicast groups.
class Directory {
 public:
  struct Group {
    Gid mgid;
    Lid mlid;
    auto operator<=>(const Group&) const = default;
  };

  explicit Directory(Host& host) : host_(host) {}

  /// Returns true if adding a QP or an SRQ now would call Host::claim_qpns().
  bool needs_qpn_block() const;

  struct Listing {
    Qpn number;
    std::uint32_t row = 0;  ///< For Host::show().
  };
  Listing add(QueuePair& qp);
  void remove(const Listing& listing);
  QueuePair* find(Qpn qpn) const;
  const std::unordered_map<std::uint32_t, QueuePair*>& queue_pairs() const { return qps_; }

  /// SRQs draw on the QP numbers, which makes theirs unique in the node too.
  std::uint32_t add(SharedReceiveQueue& srq);
  void remove_srq(std::uint32_t number);
  SharedReceiveQueue* find_srq(std::uint32_t number) const;

  void attach(const Group& group, QueuePair& qp);
  void detach(const Group& group, QueuePair& qp);
  std::span<QueuePair* const> members(const Group& group) const;

  /// Forgets everything, and the numbers that it had to give out.
  void clear();

 private:
  std::uint32_t take_number();

  Host& host_;
  std::deque<std::uint32_t> free_numbers_;
  std::vector<std::uint32_t> free_rows_;
  std::unordered_map<std::uint32_t, QueuePair*> qps_;
  std::unordered_map<std::uint32_t, SharedReceiveQueue*> srqs_;
  std::map<Group, std::vector<QueuePair*>> groups_;
};

}  // namespace ibemu::transport
