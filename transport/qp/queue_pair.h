#pragma once

#include <algorithm>
#include <memory>
#include <set>

#include "transport/adapter.h"
#include "transport/qp/config.h"
#include "transport/queues/send_queue.h"

namespace ibemu::transport {

class Requester;
class Responder;

/// Why a send has failed, or is stuck: the cause, or else where to look for it.
struct SendFault {
  std::string cause;
  Incident::Lead lead = Incident::Lead::kNone;
  Duration waited{};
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
  const std::set<Directory::Group>& groups() const { return groups_; }

  // For the adapter.
  void receive(std::uint8_t port_number, const wire::Packet& packet);
  void review_timeout();
  void disown();
  void note_path_change();
  void forget(const SharedReceiveQueue& srq);
  /// Go to Error, unless the QP is there or in Reset. Return false if it was.
  bool fail(std::string_view cause);
  bool fail(ibv_event_type event, std::string_view cause);

  // For the requester and the responder.
  Adapter& adapter() const { return adapter_; }
  const ibv_qp_attr& attributes() const { return attributes_; }
  wire::Service service() const;
  const PortAttributes& port() const { return adapter_.port(attributes_.port_num); }
  std::uint32_t mtu() const { return size_of(path_mtu()); }
  /// How many packets carry a message. An empty one takes one too.
  std::uint32_t packets_in(std::uint64_t length) const {
    return std::max<std::uint32_t>(divide_rounding_up(length, mtu()), 1);
  }
  Flow flow(const ibv_ah_attr& path, Qpn dest_qp) const;
  /// Of a connected QP.
  const Flow& flow() const { return flow_; }
  wire::Headers headers(const ibv_ah_attr& path, wire::Operation operation, Psn psn) const;
  SendQueue& send_queue() { return *send_queue_; }
  /// Its own or the shared one; none on XRC.
  ReceiveQueue* receive_queue();
  CompletionChain& receive_completions() { return receive_completions_; }
  /// Ends a request that has been taken from receive_queue().
  void complete_receive(const ibv_wc& wc, bool solicited = false);
  /// `cause` is for the packet's sender to read.
  void count_drop(DropReason reason, std::string_view cause = {}) const;
  /// Ends the oldest send.
  void complete_send();
  /// Ends it with an error, and flushes the rest.
  void fail_send(ibv_wc_status status, const SendFault& fault);
  /// Takes the alternate path. Returns false if none is armed.
  bool migrate();

 private:
  Mtu path_mtu() const {
    return config_.type == IBV_QPT_UD ? port().active_mtu : static_cast<Mtu>(attributes_.path_mtu);
  }

  // queue_pair.cpp
  void enter(ibv_qp_state previous);
  void reset();
  void for_each_cq(void (CompletionQueue::*change)(Qpn)) const;
  bool can_fail() const { return state() != IBV_QPS_RESET && state() != IBV_QPS_ERR; }
  void enter_error(std::optional<ibv_event_type> event, std::string first_error);
  void show() const;
  void show_queues() const;

  // work_requests.cpp
  void flush();
  std::size_t flush_receives();
  void note_send_progress();

  // packets.cpp
  std::optional<DropReason> screen(std::uint8_t port_number, const wire::Packet& packet);
  bool follow_migration(std::uint8_t port_number, const wire::Packet& packet);
  void take_alternate_path();

  Adapter& adapter_;
  Listener& listener_;
  QpConfig config_;
  ibv_qp_attr attributes_{};
  Flow flow_;
  std::optional<SendQueue> send_queue_;
  std::optional<ReceiveQueue> receive_queue_;
  CompletionChain receive_completions_;
  std::unique_ptr<Requester> requester_;
  std::unique_ptr<Responder> responder_;
  std::set<Directory::Group> groups_;
  std::string first_error_;  ///< Behind the flushes. Empty if the program asked for those.
  bool heard_from_peer_ = false;
  Qpn number_;
  std::optional<std::uint32_t> row_;  ///< Unless it is the parent process's.
};

}  // namespace ibemu::transport
