#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <memory_resource>

#include "fabric/base/bypass_route.h"
#include "fabric/data/flow_pins.h"
#include "wire/flow_control.h"
#include "wire/packet.h"

namespace ibemu::fabric {

struct VirtualLane;

/// A packet on its way through the fabric. It borrows its sender's bytes until it has to wait.
class Transit {
 public:
  Transit(const wire::RoutingHeaders& checked, Bytes bytes) : headers(checked), bytes_(bytes) {}

  /// Only the VL differs from what the bytes say: each hop chooses its own, and the ICRC skips it.
  wire::RoutingHeaders headers;
  std::uint8_t hops = 0;
  Serial serial = Serial{UINT64_MAX};  ///< Of a packet from a host of this site.
  VirtualLane* source = nullptr;       ///< Whose receive buffer it occupies while it waits.
  Instant arrival;                     ///< At the queue where it waits.
  FlowPins::Holder pins;

  Bytes bytes() const { return bytes_; }
  Vl vl() const { return headers.lrh.vl; }
  unsigned blocks() const { return wire::credit_cost(bytes_.size()); }
  bool is_multicast() const { return headers.lrh.dlid.is_multicast(); }

  /// With this hop's VL in them. They may lie in `room`.
  Bytes bytes_on_cable(std::array<std::uint8_t, wire::kMaxPacketSize>& room) const {
    if (bytes_[0] >> 4 == vl().value) return bytes_;
    std::copy_n(bytes_.data(), bytes_.size(), room.data());
    room[0] = static_cast<std::uint8_t>(vl().value << 4 | (bytes_[0] & 0xF));
    return Bytes{room}.first(bytes_.size());
  }

  /// Stops borrowing.
  void keep(std::pmr::memory_resource& pool) {
    if (copy_) return;
    const std::size_t size = bytes_.size();
    copy_ = {static_cast<std::uint8_t*>(pool.allocate(size, kAlignment)), Release{&pool, size}};
    std::copy_n(bytes_.data(), bytes_.size(), copy_.get());
    bytes_ = {copy_.get(), size};
  }

  /// Another packet like it, which borrows its bytes.
  Transit twin() const {
    Transit other{headers, bytes_};
    other.hops = hops;
    return other;
  }

  void flip_bit(std::pmr::memory_resource& pool, std::size_t bit) {
    keep(pool);
    copy_.get()[bit / 8] ^= 1U << bit % 8;
  }

 private:
  /// Not the default, which libstdc++'s pool of 24-byte blocks promises and does not keep.
  static constexpr std::size_t kAlignment = 1;

  struct Release {
    std::pmr::memory_resource* pool;
    std::size_t size;
    void operator()(std::uint8_t* memory) const { pool->deallocate(memory, size, kAlignment); }
  };

  Bytes bytes_;
  std::unique_ptr<std::uint8_t, Release> copy_{nullptr, Release{}};
};

using PacketQueue = std::pmr::list<Transit>;

}  // namespace ibemu::fabric
