#include "fabric/cm/multicast_groups.h"

#include <utility>

#include "fabric/mgmt/mad_layer.h"

namespace ibemu::fabric::cm {
namespace {

using wire::McMemberRecord;

constexpr Duration kJoinTimeout = std::chrono::seconds{3};

/// The port's LID and its count of reregistrations. When it changes, the SA has forgotten the port.
using Registration = std::pair<Lid, std::uint32_t>;

Registration registration_of(const PortAttributes& port) {
  return {port.lid, port.client_reregistrations};
}

Event join_event(PortId port, const McMemberRecord& record) {
  const wire::Grh grh{.traffic_class = record.traffic_class,
                      .flow_label = record.flow_label,
                      .hop_limit = record.hop_limit,
                      .dgid = record.mgid};
  return {EventType::kMulticastJoin,
          0,
          {.qpn = kMulticastQpn, .qkey = record.qkey},
          AddressVector{port.number, record.mlid, record.sl, 0, record.rate, grh}};
}

}  // namespace

struct MulticastGroups::Group {
  Group(MulticastGroups& groups, PortId own_port)
      : port(own_port), timer(groups.fabric_.mads().timers(), [&groups, this](Instant now) {
          groups.update(now, *this);
        }) {}

  void update_soon() { timer.start(Instant{}); }

  PortId port;
  McMemberRecord record;
  std::vector<Membership*> members;
  std::uint8_t joined = 0;    ///< The join states that the SA holds for the port.
  Registration registration;  ///< This is what the port had when it last joined.
  bool is_lost = false;       ///< The SA has forgotten the port, and the members have yet to hear.
  std::unique_ptr<SaClient::Query> query;
  Timer timer;
};

MulticastGroups::Membership::Membership(Group& group, JoinState state, EventHandler handler)
    : group_(&group), state_(state), handler_(std::move(handler)) {
  group.members.push_back(this);
  group.update_soon();
}

MulticastGroups::Membership::~Membership() {
  if (group_ == nullptr) return;
  std::erase(group_->members, this);
  group_->update_soon();
}

MulticastGroups::MulticastGroups(Fabric& fabric, SaClient& administrator)
    : fabric_(fabric), administrator_(administrator) {}

MulticastGroups::~MulticastGroups() = default;

std::unique_ptr<MulticastGroups::Membership> MulticastGroups::join(PortId port, Gid mgid, PKey pkey,
                                                                   QKey qkey, JoinState state,
                                                                   EventHandler handler) {
  auto group = std::ranges::find_if(groups_, [&](const Group& other) {
    return other.port == port && other.record.mgid == mgid && mgid != Gid{};
  });
  if (group == groups_.end()) {
    group = groups_.emplace(groups_.end(), *this, port);
    group->record.mgid = mgid;
    group->record.pkey = pkey;
    group->record.qkey = qkey;
  }
  require(group->record.qkey == qkey);
  return std::make_unique<Membership>(*group, state, std::move(handler));
}

void MulticastGroups::port_changed(PortId port) {
  const PortAttributes attributes = fabric_.attributes(port);
  for (Group& group : groups_) {
    if (group.port != port || group.joined == 0) continue;
    group.is_lost |=
        attributes.state != PortState::kActive || registration_of(attributes) != group.registration;
    group.update_soon();
  }
}

/// Takes one step towards the SA holding exactly the join states that the members want.
void MulticastGroups::update(Instant now, Group& group) {
  if (std::exchange(group.is_lost, false)) end_memberships(group);
  if (group.query) return;

  std::uint8_t wanted = 0;
  for (Membership* member : group.members) {
    const auto state = static_cast<std::uint8_t>(member->state_);
    wanted |= state;
    if ((group.joined & state) != 0 && !std::exchange(member->has_joined_, true)) {
      member->handler_(join_event(group.port, group.record));
    }
  }
  if (const std::uint8_t missing = wanted & ~group.joined; missing != 0) {
    ask(now, group, wire::Method::kSet, missing);
  } else if (const std::uint8_t spare = group.joined & ~wanted; spare != 0) {
    group.joined = wanted;
    ask(now, group, wire::Method::kDelete, spare);
  } else if (wanted == 0) {
    groups_.remove_if([&](const Group& other) { return &other == &group; });
  }
}

void MulticastGroups::ask(Instant now, Group& group, wire::Method method, std::uint8_t states) {
  using R = McMemberRecord;
  const bool joining = method == wire::Method::kSet;
  R record = group.record;
  record.port_gid = fabric_.attributes(group.port).gid(0);
  record.join_state = states;
  std::uint64_t components = R::kMgid | R::kPortGid | R::kJoinState;
  if (joining) {
    components |= R::kToCreate;
    group.registration = registration_of(fabric_.attributes(group.port));
  }
  group.query = administrator_.ask(now, group.port, method, record, components, kJoinTimeout,
                                   [&group, joining, states](Instant, int error, const R& answer) {
                                     if (joining && error != 0) fail(group, states, error);
                                     if (joining && error == 0) on_joined(group, states, answer);
                                     group.query.reset();
                                     group.update_soon();
                                   });
}

void MulticastGroups::on_joined(Group& group, std::uint8_t states, const McMemberRecord& record) {
  group.record = record;
  group.joined |= states;
}

/// As in Linux, no membership is renewed. Only its program can attach its QP to the group's new
/// LID.
void MulticastGroups::end_memberships(Group& group) {
  std::erase_if(group.members, [](Membership* member) {
    if (!member->has_joined_) return false;
    member->group_ = nullptr;
    member->handler_({EventType::kMulticastError, -ENETRESET});
    return true;
  });
  group.joined = 0;
}

void MulticastGroups::fail(Group& group, std::uint8_t states, int error) {
  std::erase_if(group.members, [&](Membership* member) {
    if ((static_cast<std::uint8_t>(member->state_) & states) == 0) return false;
    member->group_ = nullptr;
    member->handler_({EventType::kMulticastError, -error});
    return true;
  });
}

}  // namespace ibemu::fabric::cm
