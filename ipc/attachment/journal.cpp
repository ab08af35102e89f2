#include "ipc/attachment/journal.h"

#include <cstring>
#include <tuple>
#include <utility>

namespace ibemu::ipc {
namespace {

/// The two texts follow it.
struct Header {
  Ring::Position position = 0;  ///< Its own, which garbage is unlikely to get right.
  Incident incident;
  std::uint16_t what_size = 0;
  std::uint8_t packet_follows = 0;
};

constexpr std::size_t kMaxText = 1024;
static_assert(sizeof(Header) + 2 * kMaxText <= wire::kMaxPacketSize);

bool makes_sense(const Incident& incident) {
  return incident.kind <= Incident::Kind::kLast &&
         static_cast<std::size_t>(incident.reason) < kDropReasonCount &&
         incident.ends.sl.value < kSlCount && incident.waited >= Duration{} &&
         incident.waited <= std::chrono::years{10};
}

std::optional<Header> header_of(Bytes record, Ring::Position position) {
  Header header;
  if (record.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, record.data(), sizeof header);
  const bool is_sound = header.position == position && makes_sense(header.incident) &&
                        header.what_size <= record.size() - sizeof header;
  return is_sound ? std::optional{header} : std::nullopt;
}

}  // namespace

bool JournalWriter::write(const IncidentReport& incident, bool packet_follows) {
  const MutableBytes slot =
      ring_.reserve(incident.kind == Incident::Kind::kDrop ? Ring::kCapacity / 2 : 0);
  if (slot.empty()) return false;
  const std::string_view what = incident.what.substr(0, kMaxText);
  const Header header{ring_.position(), incident, static_cast<std::uint16_t>(what.size()),
                      packet_follows};
  std::memcpy(slot.data(), &header, sizeof header);
  auto end = std::ranges::copy(what, slot.begin() + sizeof header).out;
  end = std::ranges::copy(incident.cause.substr(0, kMaxText), end).out;
  ring_.publish(static_cast<std::size_t>(end - slot.begin()));
  return true;
}

void JournalWriter::write_dropped_packet(const IncidentReport& drop, Bytes packet) {
  if (!packet.empty() && write(drop, /*packet_follows=*/true)) ring_.write(packet);
}

std::optional<JournalEntry> JournalReader::read() {
  const Bytes record = ring_.peek();
  if (record.empty()) return std::nullopt;
  std::optional<JournalEntry> entry = decode(record);
  ring_.pop(record);
  std::ignore = ring_.release();  // The writer never waits.
  return entry;
}

std::optional<JournalEntry> JournalReader::decode(Bytes record) {
  if (awaits_packet_) {
    awaits_packet_->packet.assign(record.begin(), record.end());
    return std::exchange(awaits_packet_, std::nullopt);
  }
  const std::optional<Header> header = header_of(record, ring_.position());
  if (!header) {
    garbage_.count();
    return std::nullopt;
  }
  const Bytes texts = record.subspan(sizeof(Header));
  const auto between = texts.begin() + header->what_size;
  JournalEntry entry{header->incident, {texts.begin(), between}, {between, texts.end()}};
  if (header->packet_follows == 0) return entry;
  awaits_packet_ = std::move(entry);
  return std::nullopt;
}

}  // namespace ibemu::ipc
