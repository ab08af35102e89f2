#include "link/trunk/protocol/handshake.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace ibemu::link::trunk {
namespace {

constexpr Duration kHelloInterval = std::chrono::milliseconds{100};
constexpr int kHeartbeatsPerTimeout = 5;

/// A peer's name ends up on a terminal.
std::string printable(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c < ' ' || c > '~'; }, '?');
  return name;
}

}  // namespace

Handshake::Handshake(Identity identity, std::uint32_t run, Medium& medium)
    : identity_(std::move(identity)), own_{.run = run, .epoch = 1}, medium_(medium) {
  if (std::max(identity_.fabric.size(), identity_.cable.size()) > Identity::kMaxNameSize) {
    throw std::invalid_argument(fmt::format(
        "a trunk's fabric and cable have names of {} bytes at most", Identity::kMaxNameSize));
  }
  if (identity_.timeout < Identity::kMinTimeout || identity_.timeout > Identity::kMaxTimeout) {
    throw std::invalid_argument("a trunk's timeout is from 10 ms to an hour");
  }
}

std::optional<Greeting> Handshake::check(const Datagram& datagram) {
  auto greeting = Greeting::parse(datagram.body);
  if (!greeting) return reject(Discard::kMalformed, cause_);
  const Identity& peer = greeting->identity;
  const Incarnation from = datagram.header.from;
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
  if (heard_ && from.run == heard_->incarnation.run && from.epoch < heard_->incarnation.epoch) {
    return reject(Discard::kStale, cause_);
  }
  return greeting;
}

std::optional<Terms> Handshake::accept(Instant now, const Header& header,
                                       const Greeting& greeting) {
  const Capacity capacity = medium_.capacity();
  const std::size_t size = std::min(capacity.datagram_size, greeting.capacity.datagram_size);
  const bool is_repeat = std::exchange(last_greeter_, header.from) == header.from;
  heard_ = Heard{header.from, size, now};
  owes_answer_ = owes_answer_ || header.type == Header::Type::kHello;
  if (header.to != own_) {
    if (is_repeat) {
      cause_ = fmt::format("the peer is heard, but does not hear datagrams of {} bytes", size);
    }
    return std::nullopt;
  }
  return Terms{.own = own_,
               .peer = header.from,
               .datagram_size = size,
               .send_window = greeting.capacity.window,
               .receive_window = capacity.window,
               .heartbeat = greeting.identity.timeout / kHeartbeatsPerTimeout};
}

void Handshake::reject_version(unsigned version) {
  reject(
      Discard::kWrongVersion,
      fmt::format("the peer speaks version {} of the trunk protocol, not {}", version, kVersion));
}

std::nullopt_t Handshake::reject(Discard reason, std::string cause) {
  ++medium_.discards()[reason];
  cause_ = std::move(cause);
  return std::nullopt;
}

void Handshake::start_again(std::string cause) {
  ++own_.epoch;
  heard_.reset();
  last_greeter_ = {};
  next_hello_ = {};
  cause_ = std::move(cause);
}

void Handshake::transmit(Instant now, bool link_is_up) {
  const Deadline due = deadline(link_is_up);
  if (!due || now < *due) return;
  // Short hellos may get through where padded ones do not, and then the peer can say what is wrong.
  if (!link_is_up && heard_ && now - heard_->when > 2 * kHelloInterval && !owes_answer_) {
    heard_.reset();
  }
  send(link_is_up ? Header::Type::kWelcome : Header::Type::kHello);
  owes_answer_ = false;
  next_hello_ = now + kHelloInterval;
}

Deadline Handshake::deadline(bool link_is_up) const {
  if (owes_answer_) return Instant{};
  return link_is_up ? Deadline{} : next_hello_;
}

/// A greeting that finds no room is as good as lost, and another hello makes up for it.
void Handshake::send(Header::Type type) {
  const MutableBytes room = medium_.reserve();
  if (room.empty()) return;
  std::ranges::fill(room, 0);
  const Greeting greeting{identity_, medium_.capacity()};
  const std::size_t unpadded = Header::kSize + greeting.write(room.subspan(Header::kSize));
  const std::size_t size = heard_ ? heard_->datagram_size : unpadded;
  const Header header{
      .type = type, .from = own_, .to = heard_ ? heard_->incarnation : Incarnation{}};
  header.write(room.first(size));
  medium_.commit(size);
}

}  // namespace ibemu::link::trunk
