// There is no IPoIB, so no ARP either. Instead programs say which addresses their host has.
#pragma once

#include <list>
#include <map>
#include <string>

#include "topology/topology.h"

namespace ibemu::fabric::cm {

/// Tells one network namespace from all others, on any machine.
using NamespaceId = std::string;

/// Where a program runs. The two are independent: one namespace may have programs on many nodes,
/// and one node may have programs from many namespaces.
struct Origin {
  NamespaceId network;
  std::size_t node = 0;
};

class AddressBook {
 public:
  static constexpr std::size_t kMaxNamespaces = 4096;

  struct Namespace {
    NamespaceId id;
    std::vector<IpAddress> addresses;
    std::size_t first_node = 0;  ///< Of the first program that reported it.
    bool is_hearsay = false;     ///< Only other sites have programs in it.
  };

  /// Whose an address is: a node's own, by the topology, or a namespace's.
  struct Owner {
    std::optional<NamespaceId> network;
    std::size_t node = 0;
    std::optional<PortId> port;  ///< A node's n-th address belongs to its n-th port.
  };

  explicit AddressBook(const Topology& topology);

  /// A namespace is remembered after its programs have ended, so that a late client is refused
  /// rather than lost. If two claim an address, as after a container's restart, the later wins.
  void report(const Origin& origin, std::vector<IpAddress> addresses);

  /// The same, from another site. What this one's own programs have said comes first.
  void hear_of(const Origin& origin, std::vector<IpAddress> addresses);
  /// The latest to report comes first.
  const std::list<Namespace>& namespaces() const { return namespaces_; }

  /// As `asker` sees it: loopback and its own namespace's addresses stay in that namespace.
  std::optional<Owner> owner_of(const IpAddress& address, const Origin& asker) const;
  /// Whether a program may bind to the address.
  bool is_local(const IpAddress& address, const Origin& origin) const;
  /// The local address that is most like `destination`.
  IpAddress source_for(const IpAddress& destination, const Origin& origin) const;

  /// All ports of a node's adapters, in order.
  std::vector<PortId> ports_of(std::size_t node) const;

 private:
  const Namespace* find(const NamespaceId& id) const;

  const Topology& topology_;
  std::map<IpAddress, Owner> node_addresses_;
  std::list<Namespace> namespaces_;
};

}  // namespace ibemu::fabric::cm
