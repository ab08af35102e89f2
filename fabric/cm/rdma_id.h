#pragma once

#include "fabric/cm/rdma_cm.h"

namespace ibemu::fabric::cm {

class Connection;

/// What librdmacm calls an rdma_cm_id: like a socket, it is bound, and then listens or connects.
/// Its methods follow Linux's, and throw the same errno as a std::system_error.
class RdmaId {
 public:
  /// It must not call back into the id.
  class Observer {
   public:
    virtual ~Observer() = default;

    virtual void on_event(Event event) = 0;
    /// Whether a listener's backlog has room for another request.
    virtual bool has_room() const = 0;
    using Maker = std::function<std::unique_ptr<RdmaId>(Observer& observer)>;
    /// A listener has a request. `make`, called once and at once, gives the new id that holds it.
    virtual void on_request(const Maker& make, Event event) = 0;
  };

  /// `type` counts only in PortSpace::kIb, and may be zero there for a listener that takes any.
  RdmaId(RdmaCm& cm, Origin origin, PortSpace space, QpType type, Observer& observer);
  RdmaId(const RdmaId&) = delete;
  /// Refuses or disconnects the peer, if there is one.
  ~RdmaId();

  void set_reuse_address(bool reuse);
  /// Whether an IPv6 wildcard shuts out IPv4.
  void set_family_only(bool only);
  void set_type_of_service(std::uint8_t type) { type_of_service_ = type; }
  void set_ack_timeout(std::uint8_t exponent);

  void bind(SocketAddress address);
  void listen();

  /// `source` may be of no family. Ends in kAddressResolved or kAddressError.
  void resolve_address(const SocketAddress& source, const SocketAddress& destination);
  /// Asks the SA. Ends in kRouteResolved or kRouteError.
  void resolve_route(Instant now, Duration timeout);
  /// Takes a path that the program has found for itself.
  void set_path(const wire::PathRecord& path);

  void connect(Instant now, Parameters parameters);
  /// Answers a request or, with no parameters, a kConnectResponse.
  void accept(Instant now, std::optional<Parameters> parameters);
  void reject(Instant now, wire::cm::Reject::Reason reason, Bytes private_data);
  /// The QP has had data, so the connection stands even if its RTU is lost.
  void establish();
  void disconnect(Instant now);

  std::unique_ptr<MulticastGroups::Membership> join(const SocketAddress& group,
                                                    MulticastGroups::JoinState state,
                                                    EventHandler handler);

  const Origin& origin() const { return origin_; }
  PortSpace space() const { return space_; }
  const AddressPair& addresses() const { return addresses_; }
  /// The same ends by GID and service ID.
  AddressPair gid_addresses() const;
  /// Nothing while it is bound to no address in particular.
  std::optional<PortId> port() const { return port_; }
  const Gid& destination_gid() const { return destination_gid_; }
  const std::optional<wire::PathRecord>& path() const { return path_; }
  QpType qp_type() const { return qp_type_; }
  PKey pkey() const { return pkey_; }
  std::uint16_t pkey_index() const;
  QKey qkey() const;
  /// Nothing before connect(). Until the peer has answered, only our own half is filled in.
  std::optional<QpSettings> qp_settings() const;
  bool has_peer() const;

 private:
  friend RdmaCm;

  enum class State : std::uint8_t {
    kIdle,
    kBound,
    kListening,
    kAddressResolved,
    kRouteQuery,
    kRouteResolved,
    kConnecting,  ///< From here on, the exchange has the state.
  };

  bool is_listening() const { return state_ == State::kListening; }
  bool keeps_to(SocketAddress::Family family) const;
  bool answers_to(const SocketAddress& address) const;
  std::uint64_t service_of(const SocketAddress& address) const;
  PortSpace choose_space(SocketAddress& address) const;
  PortId port_of(const SocketAddress& address) const;
  void attach(PortId port, const SocketAddress& address);
  std::optional<Gid> find_destination() const;
  void query_path(Instant now, Duration timeout, std::function<void(Instant, int)> then);
  void look_again(Instant now, Instant patience, const Parameters& parameters);
  void send_request(Instant now, const Parameters& parameters);
  void hold(Held<Exchange> exchange);
  void spawn(ConnectionManager::Request request, const std::optional<AddressPair>& addresses);
  Connection* connection() const;

  RdmaCm& cm_;
  Origin origin_;
  PortSpace space_;
  QpType qp_type_;
  Observer& observer_;
  State state_ = State::kIdle;

  bool reuse_address_ = false;
  std::optional<bool> family_only_;
  std::uint8_t type_of_service_ = 0;
  std::optional<std::uint8_t> ack_timeout_;

  AddressPair addresses_;
  std::optional<RdmaCm::Bindings::iterator> binding_;
  std::optional<RdmaCm::Bindings::iterator> acceptance_;
  std::optional<PortId> port_;
  PKey pkey_ = kDefaultPKey;
  std::optional<QKey> qkey_;
  Gid destination_gid_;
  std::optional<wire::PathRecord> path_;
  bool path_is_given_ = false;
  std::unique_ptr<SaClient::Query> query_;
  std::optional<Timer> next_look_;
  Held<Exchange> exchange_;
};

}  // namespace ibemu::fabric::cm
