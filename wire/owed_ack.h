#pragma once

#include <array>
#include <atomic>

#include "wire/packet.h"

namespace ibemu::wire {

/// The acknowledgement that an RC responder owes for a request that it has carried out, with all
/// that is needed to send it once the QP, or its whole process, has gone.
///
/// An adapter acknowledges a request whatever the program does next. So a responder fills this in
/// as it makes the request's effect visible, and clears it after the packet has left. It may
/// lie in shared memory: all zeros owes nothing, and its writer may be killed between any two
/// stores.
class OwedAck {
 public:
  /// Says how the QP's acknowledgements are addressed. `headers` are those of any one of them.
  void set_path(std::uint8_t port, const Headers& headers);
  std::uint8_t port() const { return port_; }

  /// Each of these two replaces what was owed, since an acknowledgement covers all earlier PSNs.
  void owe(Psn psn, const Aeth& aeth) { summary_.store(summarise(psn, aeth)); }
  void owe_atomic(Psn psn, std::uint32_t msn, std::uint64_t original);

  void clear() { summary_.store(0); }
  bool is_owed() const { return summary_.load() != 0; }

  /// Writes the packet into `slot`, and returns its size. Returns 0 if nothing is owed, or if the
  /// record makes no sense: its contents are not trusted.
  std::size_t build(MutableBytes slot) const;

 private:
  /// A word that is stored in one piece, and that the compiler keeps in order with all other
  /// stores. That is enough, since it is read only after its writer has ended.
  class Word {
   public:
    std::uint64_t load() const { return value_.load(std::memory_order_relaxed); }
    void store(std::uint64_t value) {
      std::atomic_signal_fence(std::memory_order_seq_cst);
      value_.store(value, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }

   private:
    std::atomic<std::uint64_t> value_;
  };

  static constexpr std::uint64_t kIsOwed = 1ULL << 63;
  static constexpr std::uint64_t kIsAtomic = 1ULL << 62;
  static constexpr std::uint64_t summarise(Psn psn, const Aeth& aeth) {
    return kIsOwed | std::uint64_t{psn.value()} << 32 |
           static_cast<std::uint32_t>(aeth.syndrome) << 24 | (aeth.msn & 0xFFFFFF);
  }

  Word summary_;   ///< This packs the two flags, the PSN and the AETH into one store.
  Word original_;  ///< The value that an atomic found.
  /// A whole acknowledgement of the QP's, from which the other headers are taken.
  std::array<std::uint8_t, kMinPacketSize + Grh::kSize + Aeth::kSize> sample_{};
  std::uint8_t sample_size_ = 0;
  std::uint8_t port_ = 0;
};

}  // namespace ibemu::wire
