#include "fabric/mgmt/sa/records.h"
#include "fabric/mgmt/sweep/port_setup.h"

namespace ibemu::fabric::sa {
namespace {

using sweep::Port;
using wire::PathRecord;

/// One end of the paths that a query asks for.
struct End {
  std::vector<const Port*> ports;
  std::optional<Lid> lid;

  Lid lid_of(const Port& port, unsigned offset) const {
    return lid.value_or(
        Lid{static_cast<std::uint16_t>(port.lid().value + offset % port.lid_count())});
  }
  unsigned choices(const Port& port) const { return lid ? 1 : port.lid_count(); }
};

End find_end(const sweep::Subnet& subnet, std::optional<Gid> gid, std::optional<Lid> lid) {
  if (!gid && !lid) return {{subnet.end_ports.begin(), subnet.end_ports.end()}};
  const Port* port = gid ? find_port(subnet, *gid) : subnet.find_port(*lid);
  if (port == nullptr || (lid && subnet.find_port(*lid) != port)) return {};
  return {{port}, lid};
}

/// Follows the forwarding tables, and returns the path's limits, or nothing if they do not lead to
/// `to`.
std::optional<Limits> trace(const sweep::Subnet& subnet, const Port& from, const Port& to,
                            Lid dlid) {
  Limits limits{from.info.mtu_cap, &from == &to ? limits_of(from).mbps : ~0U, 0};
  const Port* at = &from;
  for (std::size_t hops = 0; &at->end_port() != &to; ++hops) {
    const sweep::Node& node = *at->node;
    if (node.is_switch()) {
      const auto& table = node.routes.port_of_lid;
      if (dlid.value >= table.size() || table[dlid.value] >= node.ports.size()) return std::nullopt;
      at = &node.ports[table[dlid.value]];
    } else if (hops > 0) {
      return std::nullopt;
    }
    if (at->peer == nullptr || hops > subnet.switches.size()) return std::nullopt;
    const Limits link = limits_of(*at);
    limits = {std::min(limits.mtu, link.mtu), std::min(limits.mbps, link.mbps), link.lifetime};
    at = at->peer;
  }
  return limits;
}

/// Returns the source's P_Key for a partition in which the two ports can communicate, if there is
/// one.
std::optional<PKey> shared_pkey(const Port& from, const Port& to, std::optional<PKey> wanted) {
  for (const PKey own : from.pkeys) {
    if (wanted && wanted->partition() != own.partition()) continue;
    if (std::ranges::any_of(to.pkeys, [&](PKey other) { return own.matches(other); })) return own;
  }
  return std::nullopt;
}

class PathFinder {
 public:
  PathFinder(const sweep::Subnet& subnet, Query& query)
      : subnet_(subnet),
        query_(query),
        wanted_(query.wanted<PathRecord>()),
        constraints_(query, wanted_),
        sources_(find_end(subnet, given(PathRecord::kSgid, wanted_.sgid),
                          given(PathRecord::kSlid, wanted_.slid))),
        destinations_(find_end(subnet, given(PathRecord::kDgid, wanted_.dgid),
                               given(PathRecord::kDlid, wanted_.dlid))) {}

  void run() {
    const std::size_t pairs = sources_.ports.size() * destinations_.ports.size();
    if (pairs > kMaxRmppMessageSize / wire::record_size<PathRecord>()) {
      query_.fail(wire::MadStatus::kNoResources);
      return;
    }
    query_.waive(~std::uint64_t{0});
    for (const Port* from : sources_.ports) {
      for (const Port* to : destinations_.ports) offer_paths(*from, *to);
    }
  }

 private:
  template <typename T>
  std::optional<T> given(std::uint64_t component, T value) const {
    return query_.has(component) ? std::optional{value} : std::nullopt;
  }

  /// With an LMC there is a path for each offset from the two base LIDs.
  void offer_paths(const Port& from, const Port& to) {
    const auto pkey = shared_pkey(from, to, given(PathRecord::kPKey, wanted_.pkey));
    if (!pkey || query_.has_failed()) return;
    unsigned count = std::max(sources_.choices(from), destinations_.choices(to));
    if (query_.has(PathRecord::kPathCount) && wanted_.path_count > 0) {
      count = std::min<unsigned>(count, wanted_.path_count);
    }
    if (query_.header().method == wire::Method::kGet) count = 1;
    for (unsigned offset = 0; offset < count; ++offset) {
      offer_path(
          from, to,
          {.service_id = given(PathRecord::kServiceId, wanted_.service_id).value_or(0),
           .dgid = to.gid(),
           .sgid = from.gid(),
           .dlid = destinations_.lid_of(to, offset),
           .slid = sources_.lid_of(from, offset),
           .flow_label = given(PathRecord::kFlowLabel, wanted_.flow_label).value_or(0),
           .hop_limit = given(PathRecord::kHopLimit, wanted_.hop_limit).value_or(0),
           .traffic_class = given(PathRecord::kTrafficClass, wanted_.traffic_class).value_or(0),
           .pkey = *pkey,
           .sl = given(PathRecord::kSl, wanted_.sl).value_or(Sl{})});
    }
  }

  void offer_path(const Port& from, const Port& to, PathRecord path) {
    auto limits = trace(subnet_, from, to, path.dlid);
    const auto back = trace(subnet_, to, from, path.slid);
    if (!limits || (!back && given(PathRecord::kReversible, wanted_.reversible).value_or(false)))
      return;
    path.reversible = back.has_value();
    if (back) limits->mtu = std::min(limits->mtu, back->mtu);
    limits = constraints_.fit(*limits);
    if (!limits) return;
    set_limits(path, *limits);
    query_.offer(path);
  }

  const sweep::Subnet& subnet_;
  Query& query_;
  PathRecord wanted_;
  Constraints constraints_;
  End sources_;
  End destinations_;
};

}  // namespace

void find_paths(const sweep::Subnet& subnet, Query& query) { PathFinder{subnet, query}.run(); }

Limits limits_of(const Port& port) {
  return {port.info.neighbor_mtu, nominal_rate_mbps(port.info.width, port.info.active_speed()),
          sweep::kSubnetTimeout};
}

const Port* find_port(const sweep::Subnet& subnet, const Gid& gid) {
  return gid.prefix == kLinkLocalPrefix ? subnet.find_port(gid.guid) : nullptr;
}

}  // namespace ibemu::fabric::sa
