#include "provider/bypass/inbound.h"

namespace ibemu::provider {

void InboundBypasses::add(BypassEnd end) {
  readers_.push_back({std::move(end)});
  readers_.back().end.shared().reader_is_ready = 1;
}

std::vector<InboundBypasses::Reader>::iterator InboundBypasses::find(ipc::BypassId id) {
  return std::ranges::find(readers_, id,
                           [](const Reader& reader) { return reader.end.offer.lane; });
}

void InboundBypasses::open(ipc::BypassId id) {
  if (const auto reader = find(id); reader != readers_.end()) reader->is_open = true;
}

bool InboundBypasses::close(ipc::BypassId id) {
  const auto reader = find(id);
  if (reader == readers_.end()) return true;
  if (!reader->last_lap) reader->last_lap.emplace();
  if (reader->has_input() && !reader->last_lap->is_over()) return false;
  readers_.erase(reader);
  return true;
}

std::size_t InboundBypasses::receive(transport::Adapter& adapter, std::size_t budget) {
  std::size_t total = 0;
  for (Reader& reader : readers_) {
    if (!reader.has_input()) continue;
    const std::size_t count = reader.ring.drain(budget, [&](Bytes packet) {
      reader.garbage.inspect(packet);
      adapter.receive(reader.end.offer.arrival_port, packet);
      return true;
    });
    if (reader.ring.release()) reader.end.neighbour->wake();
    if (reader.last_lap) reader.last_lap->advance(count);
    if (reader.garbage.is_excessive()) give_up(reader);
    last_used_ = adapter.now();
    total += count;
  }
  return total;
}

/// It reads on for as long as there is no room to tell the daemon.
void InboundBypasses::give_up(Reader& reader) {
  const ipc::BypassOffer& offer = reader.end.offer;
  reader.is_open =
      !uplink_.send({ipc::BypassNotice::Kind::kSpoilt, offer.lane, {.port = offer.arrival_port}});
}

bool InboundBypasses::has_input() const {
  return std::ranges::any_of(readers_, &Reader::has_input);
}

}  // namespace ibemu::provider
