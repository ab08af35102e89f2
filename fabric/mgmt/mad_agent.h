#pragma once

#include <bitset>
#include <map>
#include <memory>

#include "fabric/base/timer.h"
#include "fabric/mgmt/mad_address.h"
#include "fabric/mgmt/rmpp.h"
#include "topology/topology.h"

namespace ibemu::fabric {

class MadLayer;

/// How long a request waits for its response. With no timeout, it expects none.
struct MadRetry {
  Duration timeout{};
  unsigned retries = 0;
};

/// One user of a port's QP0 or QP1, as in Linux's MAD layer: it gets the responses to its own
/// requests, and the requests that it has registered for. MadLayer::open() makes one.
class MadAgent {
 public:
  /// Called from Fabric::advance() only. It may send, and may destroy the agent.
  class Client {
   public:
    virtual ~Client() = default;

    /// `message` is one MAD, or a whole RMPP transfer.
    virtual void on_mad(Instant now, const MadAddress& from, Bytes message) = 0;
    /// The last try of `request` has had no response, or its RMPP transfer has failed.
    virtual void on_timeout(Instant /*now*/, const MadAddress& /*to*/, Bytes /*request*/) {}
  };

  struct Spec {
    PortId port;  ///< Of an adapter, or port 0 of a switch.
    wire::MadClass mad_class{};
    std::uint8_t class_version = 1;
    std::bitset<128> methods;  ///< Of the requests to receive; see method_set().
    std::uint32_t oui = 0;     ///< Counts only in the classes that have one.
    bool rmpp = false;         ///< If not set, RMPP's segments pass as single MADs.
  };

  MadAgent(const MadAgent&) = delete;
  MadAgent& operator=(const MadAgent&) = delete;
  ~MadAgent();

  /// The high half of a request's transaction ID, by which its response finds this agent.
  std::uint32_t id() const { return id_; }
  std::uint64_t new_transaction() { return std::uint64_t{id_} << 32 | ++last_transaction_; }
  const Spec& spec() const { return spec_; }

  /// Sends one MAD, padded with zeros, or by RMPP a message whose RMPP header says "active".
  /// Returns false if its length, address or route is invalid, or if it is under way already.
  bool send(Instant now, const MadAddress& to, Bytes message, MadRetry retry = {});
  /// Gives up a request: neither its response nor its timeout will be reported.
  void cancel(std::uint64_t transaction);
  /// How many sends wait for a response or an acknowledgement.
  std::size_t outstanding() const { return sends_.size(); }

 private:
  friend MadLayer;

  /// Tells one message from another.
  struct Key {
    std::uint64_t transaction;
    wire::MadClass mad_class;
    bool response;
    Lid peer;  ///< Zero if the transaction is ours, since the ID is then unique.

    auto operator<=>(const Key&) const = default;
  };
  struct Send;
  struct Reception;

  MadAgent(MadLayer& layer, std::uint32_t id, const Spec& spec, Client& client);

  static Key outgoing_key(const wire::MadHeader& header, bool response, Lid peer);
  bool transmit(Instant now, Send& send);
  void retry(Instant now, const Key& key);
  void give_up(Instant now, const Key& key);

  void receive(Instant now, const MadAddress& from, const wire::Mad& mad);
  void receive_segment(Instant now, const MadAddress& from, const wire::Mad& mad);
  std::size_t unfinished_bytes() const;
  void receive_control(Instant now, const MadAddress& from, const wire::Mad& mad);
  void deliver(Instant now, const MadAddress& from, Bytes message);
  void answer(Instant now, const MadAddress& to, Bytes mad, const wire::RmppHeader& header);

  MadLayer& layer_;
  std::uint32_t id_;
  Spec spec_;
  Client& client_;
  std::uint32_t last_transaction_ = 0;
  std::map<Key, std::unique_ptr<Send>> sends_;
  std::map<Key, std::unique_ptr<Reception>> receptions_;
};

inline std::bitset<128> method_set(std::initializer_list<wire::Method> methods) {
  std::bitset<128> set;
  for (const wire::Method method : methods) set.set(static_cast<std::size_t>(method));
  return set;
}

}  // namespace ibemu::fabric
