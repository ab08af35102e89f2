#pragma once

#include "fabric/cm/address_book.h"
#include "fabric/cm/connection_manager.h"
#include "fabric/cm/multicast_groups.h"
#include "fabric/cm/socket_address.h"

namespace ibemu::fabric::cm {

class RdmaId;

/// A listener, as other sites need to know it.
struct Advertisement {
  std::uint64_t service = 0;
  Origin origin;
  std::optional<IpAddress> address;  ///< Unless it takes any.
  std::optional<PortId> port;        ///< If it is bound to one.
};

/// What all RdmaIds of a fabric share, as those of one machine share its kernel: the port numbers,
/// the address book, and the agents that talk on QP1. It must outlive them, and the fabric it.
class RdmaCm {
 public:
  explicit RdmaCm(Fabric& fabric);

  AddressBook& addresses() { return addresses_; }
  /// To be called from Hosts::port_changed().
  void port_changed(PortId port) { groups_.port_changed(port); }
  std::vector<const RdmaId*> listeners() const;
  std::vector<Advertisement> advertisements() const;
  /// Replaces what is known of another site's listeners.
  void hear_of(std::size_t site, std::vector<Advertisement> listeners);
  /// Connections and lookups, with those that are still being closed.
  std::size_t exchange_count() const { return manager_.exchange_count(); }

 private:
  friend RdmaId;

  /// By service ID. Ids of different namespaces may share one.
  using Bindings = std::multimap<std::uint64_t, RdmaId*>;

  /// One that is free in every namespace, so that it also tells namespaces apart.
  std::uint16_t free_port(PortSpace space);
  /// Throws if `id` may not hold this service ID at this address beside the others that do.
  void check_binding(const RdmaId& id, std::uint64_t service, const SocketAddress& address,
                     bool reuse) const;

  /// The node's first port that is Active, or else its first.
  PortId default_port(std::size_t node) const;
  /// The port to which a request for this IP address and service ID should go.
  std::optional<PortId> locate(const SocketAddress& destination, std::uint64_t service,
                               const Origin& asker) const;

  const Advertisement* find_remote(const IpAddress& address, std::uint64_t service,
                                   const NamespaceId& network) const;

  /// Whether nobody listens there, while connections that an earlier listener made live on.
  bool is_between_listeners(const SocketAddress& destination, std::uint64_t service,
                            const Origin& asker) const;

  void on_request(Instant now, ConnectionManager::Request request);
  RdmaId* find_listener(PortId port, std::uint64_t service,
                        const std::optional<AddressPair>& addresses) const;
  std::vector<RdmaId*> bound_to(std::uint64_t service) const;

  static constexpr std::uint16_t kFirstEphemeralPort = 32768;
  static constexpr std::uint16_t kEphemeralPorts = 28232;

  Fabric& fabric_;
  AddressBook addresses_;
  ConnectionManager manager_;
  SaClient administrator_;
  MulticastGroups groups_;
  Bindings bindings_;
  Bindings accepted_;  ///< The ids that listeners have made, which hold no port.
  /// Of each site, the latest to be heard first: one that has gone cannot withdraw its own.
  std::list<std::pair<std::size_t, std::vector<Advertisement>>> remote_listeners_;
  unsigned ephemeral_turn_ = 0;
};

}  // namespace ibemu::fabric::cm
