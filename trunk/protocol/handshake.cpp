#include "trunk/protocol/handshake.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "trunk/protocol/datagram_cipher.h"

namespace ibemu::trunk {
namespace {

constexpr Duration kHelloInterval = std::chrono::milliseconds{100};
/// However fast hellos are replayed, the challenges must not crowd out the peer's traffic.
constexpr Duration kChallengeInterval = kHelloInterval / 2;
constexpr int kHeartbeatsPerTimeout = 5;
constexpr unsigned kFirstEncryptedVersion = 3;

static_assert(Header::kSize + Greeting::kMaxSize + Aead::kTagSize <= Capacity::kMinDatagramSize);

/// Replaces control characters, since a peer's names end up on a terminal.
std::string printable(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c < ' ' || c > '~'; }, '?');
  return name;
}

/// The key for greetings depends on neither name, so that an end of another cable can be told what
/// is wrong.
DatagramCipher greeting_cipher(const Key& key, const Incarnation& from) {
  std::array<std::uint8_t, Incarnation::kSize> salt{};
  from.write(salt);
  return DatagramCipher{derive_key(key.bytes, salt, bytes_of("ibemu trunk greetings"))};
}

}  // namespace

Handshake::Handshake(Identity identity, const Key* key, RandomSource random, Medium& medium)
    : identity_(std::move(identity)), key_(key), random_(std::move(random)), medium_(medium) {
  if (std::max(identity_.fabric.size(), identity_.cable.size()) > Identity::kMaxNameSize) {
    throw std::invalid_argument(fmt::format(
        "a trunk's fabric and cable have names of {} bytes at most", Identity::kMaxNameSize));
  }
  if (identity_.timeout < Identity::kMinTimeout || identity_.timeout > Identity::kMaxTimeout) {
    throw std::invalid_argument("a trunk's timeout is from 10 ms to an hour");
  }
  // A library that refuses the cipher must say so now, and not in the middle of a poll.
  if (key_ != nullptr) std::ignore = DatagramCipher{*key_};
  std::array<std::uint8_t, sizeof own_.run> run{};
  random_(run);
  own_ = draw_incarnation(load_be<std::uint32_t>(run, 0));
  next_ = draw_incarnation(own_.run);
}

Incarnation Handshake::draw_incarnation(std::uint32_t run) const {
  Incarnation incarnation{.run = run};
  random_(incarnation.nonce);
  return incarnation;
}

std::optional<Greeting> Handshake::check(const Datagram& datagram, MutableBytes room) {
  const Incarnation& from = datagram.header.from;
  const std::optional<Bytes> body =
      key_ != nullptr ? greeting_cipher(*key_, from).decrypt(datagram, room) : datagram.body();
  if (!body) return reject(Discard::kWrongKey, "the peer has another key");
  auto greeting = Greeting::parse(*body);
  if (!greeting) return reject(Discard::kMalformed, "the peer's greeting is malformed");
  const Identity& peer = greeting->identity;
  if (peer.fabric != identity_.fabric) {
    return reject(Discard::kWrongFabric, fmt::format("the peer belongs to fabric '{}', not '{}'",
                                                     printable(peer.fabric), identity_.fabric));
  }
  if (peer.cable != identity_.cable) {
    return reject(Discard::kWrongCable, fmt::format("the peer is an end of cable '{}', not '{}'",
                                                    printable(peer.cable), identity_.cable));
  }
  if (from.run == own_.run) return reject(Discard::kWrongCable, "the trunk leads back to itself");
  if (peer.side == identity_.side) {
    return reject(Discard::kWrongCable,
                  "the peer is the same end of the cable, so one site has been started twice");
  }
  return greeting;
}

bool Handshake::handle_while_up(const Header& header) {
  const bool is_hello = header.type == Header::Type::kHello;
  if (header.from != last_greeting_.from) {
    if (is_hello && header.to == next_) return true;
    ++medium_.discards()[is_hello ? Discard::kUnconfirmed : Discard::kStale];
    if (is_hello) to_challenge_ = header.from;
  } else if (header.number <= last_greeting_.number) {
    ++medium_.discards()[Discard::kReplayed];
  } else {
    last_greeting_ = header;
    owes_answer_ = owes_answer_ || is_hello;
  }
  return false;
}

std::optional<Terms> Handshake::handle_while_down(Instant now, const Header& header,
                                                  const Greeting& greeting) {
  const bool names_this_end = header.to == own_;
  if (header.type != Header::Type::kHello && !names_this_end) {
    ++medium_.discards()[Discard::kStale];
    return std::nullopt;
  }
  const Capacity capacity = medium_.capacity();
  const std::size_t size = std::min(capacity.datagram_size, greeting.capacity.datagram_size);
  const bool is_repeat = std::exchange(last_greeting_, header).from == header.from;
  heard_ = Heard{header.from, size, now};
  owes_answer_ = owes_answer_ || header.type != Header::Type::kWelcome;
  refusal_.reset();
  if (!names_this_end || header.type == Header::Type::kChallenge) {
    if (is_repeat) {
      cause_ = fmt::format("the peer is heard, but does not hear datagrams of {} bytes", size);
    }
    return std::nullopt;
  }
  return Terms{.own = own_,
               .peer = header.from,
               .keys = session_keys(header.from),
               .datagram_size = size,
               .send_window = greeting.capacity.window,
               .receive_window = capacity.window,
               .heartbeat = greeting.identity.timeout / kHeartbeatsPerTimeout};
}

std::optional<SessionKeys> Handshake::session_keys(const Incarnation& peer) const {
  if (key_ == nullptr) return std::nullopt;
  const auto derive = [this](const Incarnation& from, const Incarnation& to, bool from_first_side) {
    std::array<std::uint8_t, 2 * Incarnation::kSize> salt{};
    from.write(salt);
    to.write(MutableBytes{salt}.subspan(Incarnation::kSize));
    const std::string info =
        fmt::format("ibemu trunk link {} {} {} {}", from_first_side ? 1 : 2,
                    identity_.fabric.size(), identity_.fabric, identity_.cable);
    return derive_key(key_->bytes, salt, bytes_of(info));
  };
  const bool is_first = identity_.side == Side::kFirst;
  return SessionKeys{derive(own_, peer, is_first), derive(peer, own_, !is_first)};
}

void Handshake::reject_version(unsigned version) {
  if (key_ != nullptr && version < kFirstEncryptedVersion) {
    reject(Discard::kUnencrypted, "the peer is an older ibemu, which does not encrypt its trunks");
  } else {
    reject(
        Discard::kWrongVersion,
        fmt::format("the peer speaks version {} of the trunk protocol, not {}", version, kVersion));
  }
}

std::nullopt_t Handshake::reject(Discard reason, std::string cause) {
  ++medium_.discards()[reason];
  cause_ = std::move(cause);
  refusal_ = reason;
  return std::nullopt;
}

void Handshake::start_again(std::string cause) {
  own_ = std::exchange(next_, draw_incarnation(own_.run));
  heard_.reset();
  last_greeting_ = {};
  to_challenge_.reset();
  next_hello_ = {};
  cause_ = std::move(cause);
  refusal_.reset();
}

void Handshake::transmit(Instant now, bool link_is_up) {
  if (to_challenge_ && now >= next_challenge_) {
    send({.type = Header::Type::kChallenge, .from = next_, .to = *to_challenge_}, 0);
    to_challenge_.reset();
    next_challenge_ = now + kChallengeInterval;
  }
  if (!owes_answer_ && (link_is_up || now < next_hello_)) return;
  // Short hellos may get through where padded ones do not, and then the peer can say what is wrong.
  if (!owes_answer_ && heard_ && now - heard_->when > 2 * kHelloInterval) heard_.reset();
  send({.type = link_is_up ? Header::Type::kWelcome : Header::Type::kHello,
        .from = own_,
        .to = heard_ ? heard_->incarnation : Incarnation{}},
       heard_ ? heard_->datagram_size : 0);
  owes_answer_ = false;
  next_hello_ = now + kHelloInterval;
}

Deadline Handshake::deadline(bool link_is_up) const {
  if (owes_answer_) return Instant{};
  if (to_challenge_) return next_challenge_;
  return link_is_up ? Deadline{} : next_hello_;
}

/// A greeting for which the medium has no room is treated as lost, and a later hello makes up for
/// it.
void Handshake::send(Header header, std::size_t least_size) {
  const MutableBytes room = medium_.reserve();
  if (room.empty()) return;
  std::ranges::fill(room, 0);
  const Greeting greeting{identity_, medium_.capacity()};
  const std::size_t unpadded = Header::kSize + greeting.write(room.subspan(Header::kSize)) +
                               (key_ != nullptr ? Aead::kTagSize : 0);
  const MutableBytes datagram = room.first(std::max(unpadded, least_size));
  header.number = greetings_sent_++;
  header.write(datagram);
  if (key_ != nullptr) greeting_cipher(*key_, header.from).encrypt(header.number, datagram);
  medium_.commit(datagram.size());
}

}  // namespace ibemu::trunk
