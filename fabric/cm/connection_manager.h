#pragma once

#include <map>
#include <random>

#include "fabric/cm/exchange.h"
#include "fabric/fabric.h"
#include "fabric/mgmt/mad_agent.h"

namespace ibemu::fabric::cm {

/// The connection manager on QP1 of every adapter port: it gives each message to its Exchange, and
/// starts one for each new request. It must outlive every hold on an exchange.
class ConnectionManager {
 public:
  struct Request {
    Held<Exchange> exchange;
    std::uint64_t service_id = 0;
    QpType qp_type = QpType::kRc;  ///< That the passive side needs.
    Parameters parameters;
  };
  using RequestHandler = std::function<void(Instant now, Request request)>;

  ConnectionManager(Fabric& fabric, RequestHandler handler);
  ~ConnectionManager();

  /// A new Connection or ServiceLookup.
  template <typename T>
  Held<T> create(const Route& route) {
    const CommunicationId id = new_id();
    auto exchange = std::make_unique<T>(*this, id, route);
    T* const held = exchange.get();
    exchanges_[id].exchange = std::move(exchange);
    return Held<T>{held};
  }
  std::size_t exchange_count() const { return exchanges_.size(); }

  // For exchanges.
  void send(Instant now, PortId port, const MadAddress& to, const wire::Mad& mad);
  void erase(CommunicationId id);
  std::uint64_t new_transaction(PortId port);
  Psn new_psn() { return Psn{static_cast<std::uint32_t>(random_())}; }
  Guid guid_of(PortId port) const { return fabric_.topology().devices[port.device].guid; }
  Timers& timers() const;

 private:
  class Port;

  /// What tells a repeated request from a new one. A lookup has no GUID, so its LID stands in.
  struct Requester {
    PortId port;
    Guid adapter;
    Lid lid;
    CommunicationId id;
    auto operator<=>(const Requester&) const = default;
  };
  struct Entry {
    std::unique_ptr<Exchange> exchange;
    std::optional<Requester> requester;  ///< Of a passive side.
  };

  CommunicationId new_id();
  Exchange* find(PortId port, CommunicationId id) const;
  Exchange* find(const Requester& requester) const;
  void remember(const Requester& requester);

  void receive(Instant now, PortId port, const MadAddress& from, Bytes mad);
  void receive_request(Instant now, PortId port, const MadAddress& from, Bytes mad);
  void receive_lookup(Instant now, PortId port, const MadAddress& from, Bytes mad);
  void receive_other(Instant now, PortId port, const MadAddress& from, Bytes mad);

  Fabric& fabric_;
  RequestHandler handler_;
  std::minstd_rand random_;
  CommunicationId last_id_;
  std::map<PortId, std::unique_ptr<Port>> ports_;
  std::map<CommunicationId, Entry> exchanges_;
  std::map<Requester, Exchange*> requesters_;
};

}  // namespace ibemu::fabric::cm
