// Link-level flow control on one VL of one cable, in one direction (IBA vol. 1, 7.9).
// Everything counts in blocks of 64 bytes, and the running totals wrap at 12 bits.
#pragma once

#include <algorithm>

#include "wire/flow_control.h"

namespace ibemu::fabric {

/// The credit that a packet with a payload of 4096 bytes and the longest headers needs.
inline constexpr unsigned kLargestPacketBlocks = 66;

/// Returns how far `limit` is ahead of `total`, or zero if it is behind.
constexpr unsigned blocks_between(unsigned total, unsigned limit) {
  const unsigned distance = (limit - total) & wire::kCreditCounterMask;
  return distance <= wire::kMaxCreditBlocks ? distance : 0;
}

/// The sender's side. FCTBS is the total that it has sent, and FCCL the limit that the receiver
/// last advertised; the difference is its credit. It calls nothing. It has no lock: callers
/// serialise it together with the fabric.
class SendCredit {
 public:
  unsigned available() const { return blocks_between(fctbs_, fccl_); }
  std::uint16_t fctbs() const { return fctbs_; }
  std::uint16_t fccl() const { return fccl_; }

  void spend(unsigned blocks) { fctbs_ = (fctbs_ + blocks) & wire::kCreditCounterMask; }
  void set_limit(std::uint16_t fccl) { fccl_ = fccl; }

 private:
  std::uint16_t fctbs_ = 0;
  std::uint16_t fccl_ = 0;
};

/// The receiver's side. It counts the blocks that have arrived (ABR) and those that occupy the
/// buffer, and computes the limit to advertise (FCCL). It stores no packets. It calls nothing. It
/// has no lock: callers serialise it together with the fabric.
class ReceiveBuffer {
 public:
  explicit ReceiveBuffer(unsigned capacity) : capacity_(capacity) {}

  unsigned capacity() const { return capacity_; }
  /// Returns the credit that the sender has while the buffer is empty.
  unsigned full_credit() const { return std::min(capacity_, wire::kMaxCreditBlocks); }
  unsigned occupied() const { return occupied_; }
  std::uint16_t abr() const { return abr_; }

  void count_arrival(unsigned blocks) { abr_ = (abr_ + blocks) & wire::kCreditCounterMask; }
  /// Replaces ABR with the sender's total, which restores the credit of packets that were lost on
  /// the way.
  void synchronise(std::uint16_t fctbs) { abr_ = fctbs; }

  /// Counts a packet that has to wait; one that is forwarded at once never occupies the buffer.
  /// Each waiting copy of a multicast packet counts, so the total can exceed the capacity.
  void occupy(unsigned blocks) { occupied_ += blocks; }
  void vacate(unsigned blocks) { occupied_ -= blocks; }

  /// Returns the limit that the sender should have. Credit that has been advertised is never taken
  /// back.
  std::uint16_t fccl() const {
    return (abr_ + std::max(offer(), promised())) & wire::kCreditCounterMask;
  }
  /// Returns the limit for a flow-control packet, and records that the sender has been told.
  std::uint16_t advertise() { return advertised_ = fccl(); }

  bool has_unadvertised_credit() const { return offer() > promised(); }
  /// Returns whether there is credit to advertise, and the sender has so little left that it may
  /// soon stall.
  bool must_advertise_now() const {
    return promised() < std::max(full_credit() / 2, kLargestPacketBlocks) &&
           has_unadvertised_credit();
  }

  /// Resets the totals when the link goes down. Packets that came in before still occupy the
  /// buffer.
  void restart() { abr_ = advertised_ = 0; }

 private:
  /// Returns the credit that the free space allows.
  unsigned offer() const {
    return std::min(capacity_ - std::min(occupied_, capacity_), wire::kMaxCreditBlocks);
  }
  /// Returns the credit that has been advertised and not yet used.
  unsigned promised() const { return blocks_between(abr_, advertised_); }

  unsigned capacity_;
  unsigned occupied_ = 0;
  std::uint16_t abr_ = 0;
  std::uint16_t advertised_ = 0;
};

}  // namespace ibemu::fabric
