// What keeps a ring's reader from following its writer for ever.
#pragma once

#include "ipc/rings/ring.h"

namespace ibemu::ipc {

/// A ring that is being written has no end, so whoever empties one stops after a lap.
class Lap {
 public:
  void advance(std::size_t records = 1) { records_ += records; }
  bool is_over() const { return records_ >= Ring::kCapacity / Ring::kAlignment; }

 private:
  std::size_t records_ = 0;
};

/// Counts the records that no sound writer makes. A ring that has been overwritten yields them
/// without end, so past a limit its reader gives it up.
class Garbage {
 public:
  static constexpr unsigned kLimit = 1024;

  void count() { ++records_; }
  /// Counts a record unless it is as long as its LRH says. The rest is for its receiver to judge.
  void inspect(Bytes packet) {
    if (packet.size() < wire::kMinPacketSize ||
        wire::Lrh::read(packet.first<wire::Lrh::kSize>()).packet_size() != packet.size()) {
      count();
    }
  }
  bool is_excessive() const { return records_ >= kLimit; }

 private:
  unsigned records_ = 0;
};

}  // namespace ibemu::ipc
