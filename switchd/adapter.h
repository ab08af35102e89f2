#pragma once

#include <vector>

#include "switchd/process.h"

namespace ibemu::switchd {

/// What the processes on one adapter share: its QP numbers, and its ports' status and drops.
class Adapter {
 public:
  explicit Adapter(std::uint8_t port_count) : ports_(port_count) {}

  void add(Process& process);
  /// Frees the process's QP numbers, and keeps its drop counts.
  void remove(Process& process);
  const std::vector<Process*>& processes() const { return processes_; }

  /// Throws if every block is taken.
  Qpn claim_qpn_block(Process& process);

  /// As fabric::Hosts::deliver().
  bool deliver(std::uint8_t port, const wire::RoutingHeaders& headers, Bytes packet);

  /// Tells every process, now and later.
  void publish(std::uint8_t port, const PortAttributes& attributes);

  /// Of all the processes that the port has had.
  DropCounters<> drops(std::uint8_t port) const;

 private:
  struct Port {
    link::PortStatus status;
    DropCounters<> drops;
  };

  bool deliver_multicast(std::uint8_t port, const wire::RoutingHeaders& headers, Bytes packet);
  bool drop(std::uint8_t port, DropReason reason);

  std::vector<Port> ports_;
  std::vector<Process*> processes_;
  std::vector<Process*> block_owners_;
  std::size_t last_block_ = 0;
};

}  // namespace ibemu::switchd
