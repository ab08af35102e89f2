#pragma once

#include "transport/qp_table.h"
#include "transport/services/qpn_pool.h"
#include "wire/types.h"

namespace ibemu::transport {

class QueuePair;

/// The provider's view of a QpTable and a QpnPool.
struct Directory {
  using Group = MulticastGroup;

  QueuePair* find(Qpn qpn) const;
  const auto& queue_pairs() const { return table.queue_pairs(); }
  bool needs_qpn_block() const { return qpns.needs_block(); }

  QpTable& table;
  QpnPool& qpns;
};

}  // namespace ibemu::transport
