// Whole packets. In memory a packet runs from its LRH through its ICRC; the VCRC is added only
// where bits can change or be seen.
#pragma once

#include <array>
#include <optional>
#include <tl/expected.hpp>

#include "wire/drop_reason.h"
#include "wire/headers.h"

namespace ibemu::wire {

inline constexpr std::size_t kIcrcSize = 4;
inline constexpr std::size_t kVcrcSize = 2;
inline constexpr std::size_t kMinPacketSize = Lrh::kSize + Bth::kSize + kIcrcSize;

/// The most that a packet adds to its payload: an XRC RDMA WRITE with a GRH and immediate data.
inline constexpr std::size_t kMaxOverhead = kMinPacketSize + Grh::kSize + 4 + Reth::kSize + 4;
inline constexpr std::size_t kMaxPacketSize = kMaxOverhead + size_of(Mtu::k4096);

/// Every header that a packet can have. The opcode says which extension headers count.
struct Headers {
  Lrh lrh;
  std::optional<Grh> grh;
  Bth bth;
  Deth deth;
  Scalar<std::uint32_t> xrc_srq;
  Reth reth;
  AtomicEth atomic;
  Aeth aeth;
  Scalar<std::uint64_t> atomic_ack;
  Scalar<std::uint32_t> immediate;
  Scalar<std::uint32_t> invalidate;
};

/// A well-formed packet. The payload, without its padding, is borrowed from the parsed bytes.
struct Packet : Headers {
  Bytes payload;
};

/// Checks lengths, versions, the opcode and the ICRC.
tl::expected<Packet, DropReason> parse_packet(Bytes bytes);

/// The headers that switches and adapter ports act on.
struct RoutingHeaders {
  Lrh lrh;
  Bth bth;

  /// Checks that both are there and that the LRH gives the true length; nothing else.
  static tl::expected<RoutingHeaders, DropReason> parse(Bytes bytes);
};

/// The sender's QP, which only a datagram names.
std::optional<Qpn> source_qp(const RoutingHeaders& headers, Bytes bytes);

/// Builds a packet in a slot: construct, fill `payload()`, then `finish()`.
class PacketBuilder {
 public:
  /// Works out the length fields, the pad count and LNH. `slot` must have room for the packet.
  PacketBuilder(MutableBytes slot, const Headers& headers, std::size_t payload_size);
  PacketBuilder(const PacketBuilder&) = delete;

  MutableBytes payload() const { return payload_; }

  /// Adds the ICRC, and returns the packet's size.
  std::size_t finish();

 private:
  /// The reader of a ring spins on the slot's first cache line, and would take it away again
  /// between any two stores. So a small packet is made here, and written there at one go.
  std::array<std::uint8_t, 128> draft_;
  MutableBytes slot_;
  bool has_grh_;
  MutableBytes packet_;
  MutableBytes payload_;
};

}  // namespace ibemu::wire
