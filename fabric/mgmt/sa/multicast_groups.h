#pragma once

#include "fabric/mgmt/sa/query.h"
#include "fabric/mgmt/sm/sweeper.h"

namespace ibemu::fabric::sa {

/// The subnet's multicast groups and their members (IBA vol. 1, 15.2.5.17).
class MulticastGroups {
 public:
  /// These two answer the query, and return the LID whose members have changed, if one has.
  std::optional<Lid> join(const sm::Subnet& subnet, const sm::Port& requester, Query& query);
  std::optional<Lid> leave(const sm::Subnet& subnet, Query& query);

  void find(Query& query) const;
  std::vector<sm::MulticastMember> members(Lid lid) const;

  /// Takes out the ports that have left the subnet. Returns the LIDs that this has changed.
  std::vector<Lid> follow(const sm::Subnet& subnet);

 private:
  struct Group {
    wire::McMemberRecord record;
    std::map<Guid, std::uint8_t> join_states;
    bool is_permanent = false;

    Limits limits() const { return {record.mtu, mbps_of(record.rate), record.lifetime}; }
    wire::McMemberRecord record_of(Guid port, std::uint8_t join_state) const;
    bool is_abandoned() const;
  };
  using Groups = std::map<Lid, Group>;

  Groups::iterator find_group(const Gid& mgid);
  Groups::iterator create(const sm::Subnet& subnet, const sm::Port& founder, Query& query);
  static bool admits(const Group& group, const sm::Port& port, const Query& query);

  Groups groups_;
};

}  // namespace ibemu::fabric::sa
