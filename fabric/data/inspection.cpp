#include "fabric/data/inspection.h"

#include "fabric/data/data_plane.h"
#include "fabric/topology/limits.h"

namespace ibemu::fabric {
namespace {

/// Of the lanes at which packets that came in by `in` wait, the one that has not moved for longest.
const Lane* slowest_exit(const Lane& in) {
  const Lane* slowest = nullptr;
  const auto came_in = [&](const Transit& packet) { return packet.source == &in; };
  for (const Port& port : in.port.device.ports) {
    for (const auto& lane : port.lanes) {
      if (!lane || !lane->starved_since || std::ranges::none_of(lane->queue, came_in)) continue;
      if (slowest == nullptr || lane->starved_since < slowest->starved_since) slowest = lane.get();
    }
  }
  return slowest;
}

}  // namespace

std::vector<LaneId> route(Port& from, Lid dlid, Sl sl) {
  std::vector<LaneId> hops;
  std::uint8_t input = 0;
  for (Port* out = &from; out != nullptr && out->peer != nullptr && hops.size() <= kMaxHops;) {
    hops.push_back({out->id, out->vl_for(sl, input)});
    Port& in = *out->peer;
    input = in.id.number;
    out = in.device.is_switch() ? DataPlane::table_entry(in.device, dlid) : nullptr;
  }
  return hops;
}

std::optional<Starvation> starvation(const Port& port, Vl vl) {
  const Lane* lane = vl.value < kMaxDataVls ? port.lanes[vl.value].get() : nullptr;
  if (lane == nullptr || !lane->starved_since) return std::nullopt;
  Starvation found{.since = *lane->starved_since,
                   .has_packets = lane->wanted_blocks > 0,
                   .is_withheld = port.withheld_vls[vl.value],
                   .host_is_full = !lane->peer->undelivered.empty()};
  if (const Lane* next = slowest_exit(*lane->peer))
    found.waits_for = LaneId{next->port.id, next->vl};
  return found;
}

std::optional<CreditAccount> credit(const Port& port, Vl vl) {
  const Lane* lane = port.lanes.at(vl.value).get();
  if (lane == nullptr) return std::nullopt;
  const ReceiveBuffer& buffer = lane->peer->buffer;
  return CreditAccount{.usable = lane->available_credit(),
                       .due = blocks_between(lane->credit.fctbs(), buffer.fccl()),
                       .full = std::min(buffer.capacity(), wire::kMaxCreditBlocks)};
}

}  // namespace ibemu::fabric
