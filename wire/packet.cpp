#include "wire/packet.h"

#include <algorithm>
#include <cassert>

#include "wire/crc.h"

namespace ibemu::wire {
namespace {

/// Calls `visit` on each extension header that the opcode has, in wire order.
template <typename AnyHeaders, typename Visit>
constexpr void for_each_extension(AnyHeaders& headers, Visit visit) {
  const Opcode opcode = headers.bth.opcode;
  if (opcode.has(kHasDeth)) visit(headers.deth);
  if (opcode.has(kHasXrcEth)) visit(headers.xrc_srq);
  if (opcode.has(kHasReth)) visit(headers.reth);
  if (opcode.has(kHasAtomicEth)) visit(headers.atomic);
  if (opcode.has(kHasAeth)) visit(headers.aeth);
  if (opcode.has(kHasAtomicAckEth)) visit(headers.atomic_ack);
  if (opcode.has(kHasImmediate)) visit(headers.immediate);
  if (opcode.has(kHasIeth)) visit(headers.invalidate);
}

constexpr std::size_t bth_offset(bool has_grh) { return Lrh::kSize + (has_grh ? Grh::kSize : 0); }

std::size_t size_of(const Headers& headers) {
  std::size_t size = bth_offset(headers.grh.has_value()) + Bth::kSize;
  for_each_extension(headers, [&]<typename H>(const H&) { size += H::kSize; });
  return size;
}

template <typename Header>
void take(Bytes& rest, Header& header) {
  header = Header::read(rest.first<Header::kSize>());
  rest = rest.subspan(Header::kSize);
}

template <typename Header>
void put(MutableBytes& rest, const Header& header) {
  header.write(rest.first<Header::kSize>());
  rest = rest.subspan(Header::kSize);
}

bool is_sound(const Grh& grh, std::size_t packet_size) {
  return grh.version == Grh::kVersion && grh.next_header == Grh::kNextHeaderBth &&
         grh.payload_length == packet_size - bth_offset(true);
}

std::optional<DropReason> parse_routing(Lrh& lrh, Bth& bth, Bytes bytes) {
  if (bytes.size() < kMinPacketSize || bytes.size() > kMaxPacketSize) return DropReason::kBadLength;
  lrh = Lrh::read(bytes.first<Lrh::kSize>());
  if (lrh.version != 0 || lrh.next_header < Lrh::NextHeader::kBth) return DropReason::kBadHeader;
  const std::size_t offset = bth_offset(lrh.next_header == Lrh::NextHeader::kGrh);
  if (lrh.packet_size() != bytes.size() || bytes.size() < offset + Bth::kSize + kIcrcSize) {
    return DropReason::kBadLength;
  }
  bth = Bth::read(bytes.subspan(offset).first<Bth::kSize>());
  return std::nullopt;
}

std::optional<DropReason> parse_into(Packet& packet, Bytes bytes) {
  if (const auto reason = parse_routing(packet.lrh, packet.bth, bytes)) return reason;
  const bool has_grh = packet.lrh.next_header == Lrh::NextHeader::kGrh;
  const Bytes covered = bytes.first(bytes.size() - kIcrcSize);
  if (icrc(covered, has_grh) != load_le<std::uint32_t>(bytes, covered.size())) {
    return DropReason::kBadIcrc;
  }
  if (has_grh) {
    packet.grh = Grh::read(bytes.subspan<Lrh::kSize, Grh::kSize>());
    if (!is_sound(*packet.grh, bytes.size())) return DropReason::kBadHeader;
  }
  if (packet.bth.version != 0) return DropReason::kBadHeader;
  if (!packet.bth.opcode.is_defined()) return DropReason::kUnknownOpcode;
  if (covered.size() < size_of(packet) + packet.bth.pad_count) return DropReason::kBadLength;

  Bytes rest = covered.subspan(bth_offset(has_grh) + Bth::kSize);
  for_each_extension(packet, [&](auto& header) { take(rest, header); });
  if (!rest.empty() && !packet.bth.opcode.has(kHasPayload)) return DropReason::kBadLength;
  packet.payload = rest.first(rest.size() - packet.bth.pad_count);
  return std::nullopt;
}

}  // namespace

tl::expected<RoutingHeaders, DropReason> RoutingHeaders::parse(Bytes bytes) {
  tl::expected<RoutingHeaders, DropReason> headers;
  if (const auto reason = parse_routing(headers->lrh, headers->bth, bytes))
    headers = tl::unexpected{*reason};
  return headers;
}

std::optional<Qpn> source_qp(const RoutingHeaders& headers, Bytes bytes) {
  const std::size_t offset =
      bth_offset(headers.lrh.next_header == Lrh::NextHeader::kGrh) + Bth::kSize;
  if (!headers.bth.opcode.has(kHasDeth) || bytes.size() < offset + Deth::kSize) return std::nullopt;
  return Deth::read(bytes.subspan(offset).first<Deth::kSize>()).source_qp;
}

tl::expected<Packet, DropReason> parse_packet(Bytes bytes) {
  // Every outcome returns this one object, so it is built in the caller's storage and never copied.
  tl::expected<Packet, DropReason> packet;
  if (const auto reason = parse_into(*packet, bytes)) packet = tl::unexpected{*reason};
  return packet;
}

PacketBuilder::PacketBuilder(MutableBytes slot, const Headers& headers, std::size_t payload_size)
    : slot_(slot), has_grh_(headers.grh.has_value()) {
  const std::size_t padded_size = round_up(payload_size, 4);
  const std::size_t size = size_of(headers) + padded_size + kIcrcSize;
  assert(size <= slot.size());
  MutableBytes rest = packet_ = (size <= draft_.size() ? MutableBytes{draft_} : slot).first(size);

  Lrh lrh = headers.lrh;
  lrh.next_header = headers.grh ? Lrh::NextHeader::kGrh : Lrh::NextHeader::kBth;
  lrh.packet_words = static_cast<std::uint16_t>(size / 4);
  put(rest, lrh);
  if (headers.grh) {
    Grh grh = *headers.grh;
    grh.payload_length = static_cast<std::uint16_t>(size - bth_offset(true));
    put(rest, grh);
  }
  Bth bth = headers.bth;
  bth.pad_count = static_cast<std::uint8_t>(padded_size - payload_size);
  put(rest, bth);
  for_each_extension(headers, [&](const auto& header) { put(rest, header); });

  payload_ = rest.first(payload_size);
  if (bth.pad_count != 0) store_le<4>(rest, padded_size - 4, 0);
}

std::size_t PacketBuilder::finish() {
  const std::size_t covered = packet_.size() - kIcrcSize;
  store_le<kIcrcSize>(packet_, covered, icrc(packet_.first(covered), has_grh_));
  if (packet_.data() == draft_.data()) std::copy_n(draft_.data(), packet_.size(), slot_.data());
  return packet_.size();
}

}  // namespace ibemu::wire
