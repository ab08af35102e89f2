// Link-level flow control on one VL of one cable, in one direction (IBA vol. 1, 7.9).
// Everything counts in blocks of 64 bytes, and the running totals wrap at 12 bits.
#pragma once

#include <algorithm>

#include "wire/flow_control.h"

namespace ibemu::fabric {

inline constexpr unsigned kLargestPacketBlocks = 66;

/// How far `limit` is ahead of `total`, or zero if it is behind.
constexpr unsigned blocks_between(unsigned total, unsigned limit) {
  const unsigned distance = (limit - total) & wire::kCreditCounterMask;
  return distance <= wire::kMaxCreditBlocks ? distance : 0;
}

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

class ReceiveBuffer {
 public:
  explicit ReceiveBuffer(unsigned capacity) : capacity_(capacity) {}

  unsigned capacity() const { return capacity_; }
  /// What the sender has while the buffer is empty.
  unsigned full_credit() const { return std::min(capacity_, wire::kMaxCreditBlocks); }
  unsigned occupied() const { return occupied_; }
  std::uint16_t abr() const { return abr_; }

  void count_arrival(unsigned blocks) { abr_ = (abr_ + blocks) & wire::kCreditCounterMask; }
  /// The sender's total replaces ours, which wins back the credit of packets lost on the way.
  void synchronise(std::uint16_t fctbs) { abr_ = fctbs; }

  /// A packet that goes straight on never occupies the buffer. Each waiting copy of a multicast
  /// packet does, so the buffer can be overdrawn.
  void occupy(unsigned blocks) { occupied_ += blocks; }
  void vacate(unsigned blocks) { occupied_ -= blocks; }

  /// The limit that the sender should have. Credit once given is never taken back.
  std::uint16_t fccl() const {
    return (abr_ + std::max(offer(), promised())) & wire::kCreditCounterMask;
  }
  std::uint16_t advertise() { return advertised_ = fccl(); }

  bool has_news() const { return offer() > promised(); }
  /// Whether the sender may soon wait for credit that it could have.
  bool has_urgent_news() const {
    return promised() < std::max(full_credit() / 2, kLargestPacketBlocks) && has_news();
  }

  /// The link has gone down. Packets that came in before keep their room.
  void restart() { abr_ = advertised_ = 0; }

 private:
  unsigned offer() const {
    return std::min(capacity_ - std::min(occupied_, capacity_), wire::kMaxCreditBlocks);
  }
  unsigned promised() const { return blocks_between(abr_, advertised_); }

  unsigned capacity_;
  unsigned occupied_ = 0;
  std::uint16_t abr_ = 0;
  std::uint16_t advertised_ = 0;
};

}  // namespace ibemu::fabric
