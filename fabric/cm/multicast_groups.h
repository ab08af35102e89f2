#pragma once

#include <list>

#include "fabric/cm/events.h"
#include "fabric/cm/sa_client.h"

namespace ibemu::fabric::cm {

/// The SA knows ports, not programs. So a port joins a group for its first member, and leaves it
/// after its last.
class MulticastGroups {
  struct Group;

 public:
  enum class JoinState : std::uint8_t { kFull = 1, kSendOnlyFull = 8 };

  /// Destroying it leaves the group.
  class Membership {
   public:
    Membership(Group& group, JoinState state, EventHandler handler);
    Membership(const Membership&) = delete;
    ~Membership();

   private:
    friend MulticastGroups;

    Group* group_;  // Null after an error.
    JoinState state_;
    EventHandler handler_;
    bool has_joined_ = false;
  };

  MulticastGroups(Fabric& fabric, SaClient& administrator);
  ~MulticastGroups();

  /// `handler` gets kMulticastJoin, and kMulticastError instead or later. A group that does not
  /// exist is created with these keys.
  std::unique_ptr<Membership> join(PortId port, Gid mgid, PKey pkey, QKey qkey, JoinState state,
                                   EventHandler handler);

  /// A new subnet manager knows nothing of the port's groups, which are then joined again.
  /// Does not call the fabric.
  void port_changed(PortId port);

 private:
  void update(Instant now, Group& group);
  void ask(Instant now, Group& group, wire::Method method, std::uint8_t states);
  static void on_joined(Group& group, std::uint8_t states, const wire::McMemberRecord& record);
  static void fail(Group& group, std::uint8_t states, int error);

  Fabric& fabric_;
  SaClient& administrator_;
  std::list<Group> groups_;
};

}  // namespace ibemu::fabric::cm
