#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "switchd/attach/process.h"

namespace ibemu::switchd {

/// Null if the device is no node's adapter.
const NodeSpec* node_of(const Topology& topology, DeviceId adapter);

/// What the processes on one adapter share: its QP numbers, and its ports' status and drops.
class Adapter {
 public:
  using OnDrop = std::function<void(std::uint8_t port, DropReason reason, Bytes packet)>;

  Adapter(std::uint8_t port_count, OnDrop on_drop)
      : ports_(port_count), on_drop_(std::move(on_drop)) {}

  void add(Process& process);
  /// Frees the process's QP numbers, and keeps its drop counts.
  void remove(Process& process);
  const std::vector<Process*>& processes() const { return processes_; }

  /// Throws if every block is taken, or the process has more than it could use.
  Qpn claim_qpn_block(Process& process);

  /// Who has a QP's number, or had it lately.
  struct Owner {
    Process* process = nullptr;
    std::shared_ptr<const Program> program;
  };
  const Owner& owner_of(Qpn qp) const;

  /// As fabric::Hosts::deliver().
  bool deliver(std::uint8_t port, const wire::RoutingHeaders& headers, Bytes packet);

  /// Tells every process, now and later.
  void publish(std::uint8_t port, const PortAttributes& attributes);

  /// Of all the processes that the port has had.
  DropCounters<> drops(std::uint8_t port) const;
  /// The payload that the adapter's processes, past and present, have accepted from other ports.
  std::uint64_t payload_bytes() const;

 private:
  struct Port {
    ipc::PortStatus status;
    DropCounters<> drops;
  };

  void free_block(std::size_t block);
  bool deliver_multicast(std::uint8_t port, const wire::RoutingHeaders& headers, Bytes packet);
  void put(Process& process, std::uint8_t port, const wire::RoutingHeaders& headers, Bytes packet);
  bool drop(std::uint8_t port, DropReason reason, Bytes packet);

  std::vector<Port> ports_;
  std::vector<Process*> processes_;
  std::uint64_t departed_payload_bytes_ = 0;
  OnDrop on_drop_;
  std::vector<Owner> block_owners_;
  std::deque<std::size_t> freed_blocks_;  ///< Those whose last owners are remembered.
  std::size_t last_block_ = 0;
};

}  // namespace ibemu::switchd
