// Parsing and building whole packets. In memory a packet runs from its LRH through its ICRC. The
// VCRC is added only on unencrypted trunks, where bits can change, and in captures.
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

/// Every header that a packet can have. The opcode says which extension headers are meaningful.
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

/// Decodes a packet, after checking its lengths, versions, opcode and ICRC. Returns the reason to
/// drop it if a check fails. `bytes` need not be trusted, and must outlive the result.
tl::expected<Packet, DropReason> parse_packet(Bytes bytes);

/// The headers that switches and adapter ports act on.
struct RoutingHeaders {
  Lrh lrh;
  Bth bth;

  /// Decodes the two headers. It checks only that both are present, that the LRH's version is right
  /// and that the LRH gives the true length; in particular it does not check the ICRC.
  static tl::expected<RoutingHeaders, DropReason> parse(Bytes bytes);
};

/// Returns the sender's QP number from the DETH, or nothing if the packet has no DETH. `headers`
/// must have been parsed from `bytes`.
std::optional<Qpn> source_qp(const RoutingHeaders& headers, Bytes bytes);

/// Builds one packet in a buffer that the caller provides, usually a ring's slot. Construct it,
/// fill `payload()`, and then call `finish()`; until then the slot does not hold a valid packet. It
/// allocates nothing and takes no lock.
class PacketBuilder {
 public:
  /// Writes the headers, and computes their length fields, pad count and LNH. `slot` must have room
  /// for the whole packet.
  PacketBuilder(MutableBytes slot, const Headers& headers, std::size_t payload_size);
  PacketBuilder(const PacketBuilder&) = delete;

  MutableBytes payload() const { return payload_; }

  /// Adds the ICRC, and returns the packet's size.
  std::size_t finish();

 private:
  /// The reader of a ring spins on the slot's first cache line, and would take that line back
  /// between any two stores. So a small packet is built here, and finish() copies it to the slot in
  /// one go.
  std::array<std::uint8_t, 128> draft_;
  MutableBytes slot_;
  bool has_grh_;
  MutableBytes packet_;
  MutableBytes payload_;
};

}  // namespace ibemu::wire
