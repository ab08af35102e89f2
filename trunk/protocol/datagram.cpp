#include "trunk/protocol/datagram.h"

#include <algorithm>
#include <cstring>

namespace ibemu::trunk {
namespace {

using std::chrono::milliseconds;

constexpr std::uint32_t kMagic = 0x4942'544B;
constexpr unsigned kBegins = 1;
constexpr unsigned kEnds = 2;

SerialNumber load_serial(Bytes bytes, std::size_t offset) {
  return {load_be<std::uint32_t>(bytes, offset)};
}

std::optional<std::string> take_name(Bytes& bytes) {
  if (bytes.empty()) return std::nullopt;
  const std::size_t size = bytes[0];
  if (size >= bytes.size()) return std::nullopt;
  const Bytes name = bytes.subspan(1, size);
  bytes = bytes.subspan(1 + size);
  return std::string{name.begin(), name.end()};
}

std::size_t store_name(MutableBytes bytes, std::size_t offset, std::string_view name) {
  store_be<1>(bytes, offset, name.size());
  std::ranges::copy(name, bytes.subspan(offset + 1).begin());
  return offset + 1 + name.size();
}

template <typename T>
bool is_within(T value, T least, T most) {
  return least <= value && value <= most;
}

}  // namespace

Incarnation Incarnation::read(Bytes bytes) {
  Incarnation incarnation{.run = load_be<std::uint32_t>(bytes, 0)};
  std::memcpy(incarnation.nonce.data(), &bytes[4], incarnation.nonce.size());
  return incarnation;
}

void Incarnation::write(MutableBytes bytes) const {
  store_be<4>(bytes, 0, run);
  std::memcpy(&bytes[4], nonce.data(), nonce.size());
}

void Header::write(MutableBytes datagram) const {
  store_be<4>(datagram, 0, kMagic);
  datagram[4] = kVersion;
  datagram[5] = static_cast<std::uint8_t>(type);
  store_be<2>(datagram, 6, datagram.size());
  from.write(datagram.subspan(8));
  to.write(datagram.subspan(26));
  store_be<8>(datagram, 44, number);
  store_be<4>(datagram, 52, sequence.value);
  store_be<4>(datagram, 56, received.sequence.value);
  store_be<4>(datagram, 60, received.stream.value);
}

tl::expected<Datagram, Discard> Datagram::parse(Bytes bytes) {
  if (bytes.size() < 5 || load_be<std::uint32_t>(bytes, 0) != kMagic)
    return tl::unexpected{Discard::kMalformed};
  if (version_of(bytes) != kVersion) return tl::unexpected{Discard::kWrongVersion};
  if (bytes.size() < Header::kSize) return tl::unexpected{Discard::kMalformed};
  const Header header{.type = Header::Type{bytes[5]},
                      .from = Incarnation::read(bytes.subspan(8)),
                      .to = Incarnation::read(bytes.subspan(26)),
                      .number = load_be<std::uint64_t>(bytes, 44),
                      .sequence = load_serial(bytes, 52),
                      .received = {load_serial(bytes, 56), load_serial(bytes, 60)}};
  const std::size_t length = load_be<std::uint16_t>(bytes, 6);
  if (header.type > Header::Type::kProbe || !is_within(length, Header::kSize, bytes.size())) {
    return tl::unexpected{Discard::kMalformed};
  }
  return Datagram{header, bytes.first(length)};
}

std::optional<Greeting> Greeting::parse(Bytes body) {
  if (body.size() < kNamesOffset) return std::nullopt;
  const Capacity capacity{load_be<std::uint16_t>(body, 0), load_be<std::uint16_t>(body, 2)};
  const Duration timeout = milliseconds{load_be<std::uint32_t>(body, 4)};
  const Side side{body[8]};
  body = body.subspan(kNamesOffset);
  const auto fabric = take_name(body);
  const auto cable = take_name(body);
  if (!fabric || !cable || side > Side::kSecond ||
      !is_within(capacity.datagram_size, Capacity::kMinDatagramSize, Capacity::kMaxDatagramSize) ||
      !is_within(capacity.window, Capacity::kMinWindow, Capacity::kMaxWindow) ||
      !is_within(timeout, Identity::kMinTimeout, Identity::kMaxTimeout)) {
    return std::nullopt;
  }
  return Greeting{{*fabric, *cable, side, timeout}, capacity};
}

std::size_t Greeting::write(MutableBytes body) const {
  store_be<2>(body, 0, capacity.datagram_size);
  store_be<2>(body, 2, capacity.window);
  store_be<4>(body, 4, identity.timeout / milliseconds{1});
  body[8] = static_cast<std::uint8_t>(identity.side);
  return store_name(body, store_name(body, kNamesOffset, identity.fabric), identity.cable);
}

std::optional<Chunk> Chunk::take(Bytes& body) {
  if (body.size() < kHeaderSize) return std::nullopt;
  const Kind kind{body[0]};
  const unsigned flags = body[1];
  const std::size_t size = load_be<std::uint16_t>(body, 2);
  if (kind > Kind::kStream || flags > (kBegins | kEnds) || size > body.size() - kHeaderSize) {
    return std::nullopt;
  }
  const Bytes bytes = body.subspan(kHeaderSize, size);
  body = body.subspan(kHeaderSize + size);
  return Chunk{kind, (flags & kBegins) != 0, (flags & kEnds) != 0, bytes};
}

void Chunk::write_header(MutableBytes room) const {
  room[0] = static_cast<std::uint8_t>(kind);
  store_be<1>(room, 1, (begins ? kBegins : 0) | (ends ? kEnds : 0));
  store_be<2>(room, 2, bytes.size());
}

}  // namespace ibemu::trunk
