#pragma once

#include <optional>

#include "transport/queues/entry_ring.h"
#include "transport/resource.h"
#include "wire/time.h"
#include "wire/types.h"

namespace ibemu::transport {

class Adapter;

struct Completion {
  ibv_wc wc{};
  Instant time;
  Slots* queue = nullptr;   ///< The work queue that it came from,
  std::uint32_t slots = 1;  ///< and how many of its slots polling frees.
};

/// A work completion with an error. Only wr_id, status, qp_num and vendor_err are defined in one
/// (ibv_poll_cq(3)), so the rest is junk.
ibv_wc failed_completion(std::uint64_t wr_id, ibv_wc_status status, Qpn qp);

class CompletionQueue : public Resource {
 public:
  enum class Arming : std::uint8_t { kNone, kSolicited, kAny };
  enum class OnOverrun : std::uint8_t { kFail, kOverwrite };

  CompletionQueue(Adapter& adapter, Listener& listener, std::int64_t min_capacity,
                  OnOverrun on_overrun = OnOverrun::kFail);

  std::uint32_t capacity() const { return capacity_; }
  std::size_t size() const { return entries_.size(); }
  void resize(std::int64_t min_capacity);

  void push(const Completion& completion, bool solicited = false);
  std::optional<Completion> poll();

  /// Sets bits of the owner's choice, which Adapter::take_completed_tags() shows.
  void set_tag(std::uint32_t tag) { tag_ = tag; }

  /// Asks for one event, at the next completion of that kind. Those already here do not count.
  void arm(Arming arming) { arming_ = std::max(arming_, arming); }
  bool is_armed() const { return arming_ != Arming::kNone; }

  /// After an overrun the queue takes nothing more, and its QPs fail (IBA vol. 1, 11.6.3.2).
  bool has_overrun() const { return has_overrun_; }

  /// Removes what came from a work queue: all of it, or one QP's share.
  void purge(const Slots& queue, std::optional<Qpn> qp = std::nullopt);

 private:
  friend class CompletionGate;

  void add(Completion completion, bool solicited);
  void overrun();

  Adapter& adapter_;
  Listener& listener_;
  std::uint32_t capacity_;
  EntryRing<Completion> entries_;
  OnOverrun on_overrun_;
  std::uint32_t tag_ = 0;
  Arming arming_ = Arming::kNone;
  bool has_overrun_ = false;
};

}  // namespace ibemu::transport
