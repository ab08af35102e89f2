#include "provider/engine/lanes/inbound.h"

namespace ibemu::provider {

void InboundLanes::add(LaneEnd end) {
  readers_.push_back({std::move(end)});
  readers_.back().end.shared().reader_is_ready = 1;
}

std::vector<InboundLanes::Reader>::iterator InboundLanes::find(link::LaneId id) {
  return std::ranges::find(readers_, id,
                           [](const Reader& reader) { return reader.end.offer.lane; });
}

void InboundLanes::open(link::LaneId id) {
  if (const auto reader = find(id); reader != readers_.end()) reader->is_open = true;
}

bool InboundLanes::close(link::LaneId id) {
  const auto reader = find(id);
  if (reader == readers_.end()) return true;
  const link::Ring::Position position = reader->ring.position();
  if (!reader->left_at) reader->left_at = position;
  if (reader->has_input() && position - *reader->left_at < link::Ring::kCapacity) return false;
  readers_.erase(reader);
  return true;
}

std::size_t InboundLanes::receive(transport::Adapter& adapter, std::size_t budget) {
  std::size_t total = 0;
  for (Reader& reader : readers_) {
    if (!reader.has_input()) continue;
    total += reader.ring.drain(budget, [&](Bytes packet) {
      adapter.receive(reader.end.offer.arrival_port, packet);
      return true;
    });
    if (reader.ring.release()) reader.end.neighbour->wake();
    last_used_ = adapter.now();
  }
  return total;
}

bool InboundLanes::has_input() const { return std::ranges::any_of(readers_, &Reader::has_input); }

}  // namespace ibemu::provider
