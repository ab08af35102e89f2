#pragma once

#include <memory>
#include <vector>

#include "transport/adapter.h"
#include "transport/queues/receive_queue.h"
#include "transport/queues/send_queue.h"

namespace ibemu::transport {

class Requester;
class Responder;

/// What a QP is created with. An XRC sender has only the sending half, and an XRC target has
/// nothing but its domain.
struct QpConfig {
  ibv_qp_type type = IBV_QPT_RC;
  Use<ProtectionDomain> pd;
  Use<CompletionQueue> send_cq;
  Use<CompletionQueue> receive_cq;
  Use<SharedReceiveQueue> srq;
  Use<XrcDomain> xrc_domain;
  ibv_qp_cap capacity{};
  bool signal_all = false;
};

/// The state machine and work queues of a QP (IBA vol. 1, 10.3). Packets are the business of its
/// responder, which it has from RTR on, and its requester, from RTS on.
class QueuePair {
 public:
  /// Rounds the capacity up, as hardware does; config() has the result.
  QueuePair(Adapter& adapter, Listener& listener, const QpConfig& config);
  ~QueuePair();

  Qpn number() const { return number_; }
  const QpConfig& config() const { return config_; }
  Listener& listener() const { return listener_; }
  ibv_qp_state state() const { return attributes_.qp_state; }

  void modify(const ibv_qp_attr& change, unsigned mask);
  ibv_qp_attr query() const;

  /// Refuses a request that post_send() would not take after `ahead` others.
  void check_send(const SendRequest& request, SgeList list, std::size_t ahead = 0) const;
  void post_send(const SendRequest& request, SgeList list);
  void post_receive(std::uint64_t wr_id, SgeList list);

  /// Attaching twice is harmless, and returns false.
  bool attach(const Directory::Group& group);
  void detach(const Directory::Group& group);
  const std::vector<Directory::Group>& groups() const { return groups_; }

  // For the adapter.
  void receive(std::uint8_t port_number, const wire::Packet& packet);
  bool has_overrun_cq() const;
  void disown();
  void forget(const SharedReceiveQueue& srq);
  /// Goes to Error, unless it is there or in Reset, and then raises `event` too.
  void fail(std::optional<ibv_event_type> event = std::nullopt);

  // For the requester and the responder.
  Adapter& adapter() const { return adapter_; }
  const ibv_qp_attr& attributes() const { return attributes_; }
  wire::Service service() const;
  const PortAttributes& port() const { return adapter_.port(attributes_.port_num); }
  std::uint32_t mtu() const;
  Egress egress(const ibv_ah_attr& path) const;
  wire::Headers headers(const ibv_ah_attr& path, wire::Operation operation, Psn psn) const;
  SendQueue& send_queue() { return *send_queue_; }
  /// Its own or the shared one; none on XRC.
  ReceiveQueue* receive_queue();
  void count_drop(DropReason reason) const { adapter_.count_drop(attributes_.port_num, reason); }
  /// Ends the oldest send with an error, and flushes the rest.
  void fail_send(ibv_wc_status status);
  /// Called whenever a send has ended, since the QP may be draining.
  void note_send_progress();
  /// Takes the alternate path. Returns false if none is armed.
  bool migrate();

 private:
  void enter(ibv_qp_state previous);
  void reset();
  void flush();
  void flush_receives();
  std::optional<DropReason> screen(std::uint8_t port_number, const wire::Packet& packet);
  bool follow_migration(std::uint8_t port_number, const wire::Packet& packet);
  void take_alternate_path();

  Adapter& adapter_;
  Listener& listener_;
  QpConfig config_;
  ibv_qp_attr attributes_{};
  std::optional<SendQueue> send_queue_;
  std::optional<ReceiveQueue> receive_queue_;
  std::unique_ptr<Requester> requester_;
  std::unique_ptr<Responder> responder_;
  std::vector<Directory::Group> groups_;
  bool heard_from_peer_ = false;
  Qpn number_;
};

}  // namespace ibemu::transport
