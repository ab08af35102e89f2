// The explainer's part for rdma_cm.
#include <fmt/core.h>

#include "switchd/diagnosis/explainer.h"
#include "wire/mad/cm.h"

namespace ibemu::switchd::diagnosis {
namespace {

using fabric::cm::EventType;
using Reason = wire::cm::Reject::Reason;

std::string_view name_of(EventType type) {
  if (type == EventType::kAddressError) return "ADDR_ERROR";
  if (type == EventType::kRouteError) return "ROUTE_ERROR";
  if (type == EventType::kUnreachable) return "UNREACHABLE";
  return type == EventType::kRejected ? "REJECTED" : "MULTICAST_ERROR";
}

std::string name_of(const fabric::cm::SocketAddress& address) {
  return fmt::format("{} port {}", address.is_ib() ? to_string(address.gid) : to_string(address.ip),
                     address.port);
}

std::optional<PortId> port_with(const Topology& topology, Guid guid) {
  for (DeviceId device = 0; device < topology.devices.size(); ++device) {
    const std::vector<Guid>& guids = topology.devices[device].port_guids;
    const auto found = std::ranges::find(guids, guid);
    if (found != guids.end())
      return PortId{device, static_cast<std::uint8_t>(found - guids.begin() + 1)};
  }
  return std::nullopt;
}

std::string cause_of_rejection(int status) {
  if (status == static_cast<int>(Reason::kInvalidServiceId)) return "nobody listens there";
  if (status == static_cast<int>(Reason::kConsumer))
    return "the peer has turned the connection down";
  return fmt::format("the peer's connection manager has refused, for reason {}", status);
}

/// Sound programs turn connections down, try each address of a peer, and call again until their
/// server listens.
bool is_routine(const CmError& setback) {
  if (setback.type == EventType::kAddressError) return setback.status == -EHOSTUNREACH;
  return setback.type == EventType::kRejected &&
         (setback.status == static_cast<int>(Reason::kConsumer) ||
          setback.status == static_cast<int>(Reason::kInvalidServiceId));
}

}  // namespace

Failure Explainer::explain(const CmError& setback) const {
  const std::optional<PortId> peer = port_with(fabric_.topology(), setback.destination_port);
  Party local = party_at(setback.port);
  local.program = setback.program;
  const std::string errand = setback.type == EventType::kMulticastError
                                 ? "a multicast join"
                                 : "rdma_cm to " + name_of(setback.destination);
  return {.kind = Failure::Kind::kConnection,
          .local = std::move(local),
          .peer = peer ? party_at(*peer) : Party{},
          .what = fmt::format("{} ended in RDMA_CM_EVENT_{} with status {}", errand,
                              name_of(setback.type), setback.status),
          .cause = cause_of(setback, peer),
          .is_intended = is_routine(setback)};
}

std::string Explainer::cause_of(const CmError& setback, std::optional<PortId> peer) const {
  if (setback.type == EventType::kRejected) return cause_of_rejection(setback.status);
  if (setback.type == EventType::kAddressError && setback.status == -EHOSTUNREACH) {
    return "no node has that address, nor has any namespace in which a program has joined the "
           "fabric";
  }
  if (auto outage = causes_.of_outage(setback.port)) return *outage;
  if (auto outage = peer ? causes_.of_outage(*peer) : std::nullopt) return *outage;

  const PortAttributes own = fabric_.attributes(setback.port);
  const bool asked_peer = setback.type == EventType::kUnreachable;
  if (auto stopped = asked_peer ? std::nullopt : causes_.of_missing_manager()) return *stopped;
  if (setback.status != -ETIMEDOUT) {
    return asked_peer ? "no service has that port there"
                      : "the subnet administrator knows no such path or group in the partition";
  }
  const Lid asked = asked_peer && peer ? fabric_.attributes(*peer).lid : own.sm_lid;
  const Instant since = now_ - std::chrono::minutes{2};
  if (const DropRecord* clue =
          clues_.find({own.lid, asked, kGsiQpn}, DropRecord::Role::kLoss, since))
    return "its requests were " + text_of(*clue);
  if (const DropRecord* clue =
          clues_.find({asked, own.lid, kGsiQpn}, DropRecord::Role::kLoss, since))
    return "the answers were " + text_of(*clue);
  return asked_peer ? "the peer has neither accepted nor rejected it"
                    : "the subnet administrator did not answer";
}

}  // namespace ibemu::switchd::diagnosis
