#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <optional>

#include "transport/base/host.h"
#include "wire/time.h"

namespace ibemu::transport {

/// Half of a QP. It builds a packet only when it is lent a slot, so back-pressure needs no queue.
class PacketSource : public boost::intrusive::list_base_hook<
                         boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  virtual ~PacketSource() = default;

  /// Where its next packet would go, or null if it has no work that it can do now.
  virtual const Flow* next_flow() const = 0;
  virtual Traffic next_traffic() const = 0;
  /// Does that work. Returns the size of the packet in `slot`, or 0 if the work made none.
  virtual std::size_t transmit(MutableBytes slot) = 0;
  /// Called once the result of transmit() is with the host, unless it was a request.
  virtual void after_answer() {}

 private:
  friend class Scheduler;

  Instant queued_at_;
};

/// Shares each egress among the QPs that have something to send. Idle QPs cost it nothing.
///
/// Acknowledgements go first. Responses with data take turns with requests.
class Scheduler {
 public:
  /// Where a response's wait here counts against its requester's timeout, many responders must take
  /// short turns. Elsewhere they should not, since long turns are several times faster.
  explicit Scheduler(bool queueing_counts) : queueing_counts_(queueing_counts) {}

  /// The source may have work now. Calling again is harmless.
  void wake(PacketSource& source);

  /// Fills at most `budget` slots on each egress. Returns how many it filled in all.
  std::size_t run(Instant now, Host& host, std::size_t budget);

  /// Lets a source send up to `limit` packets now, ahead of the others, as far as there is room.
  void serve_early(PacketSource& source, Host& host, std::size_t limit);

  bool has_work() const { return waiting_ != 0; }
  bool has_work(Egress egress) const { return (waiting_ >> index_of(egress) & 1) != 0; }
  /// When the egress last took a packet.
  Instant last_moved(Egress egress) const { return queues_[index_of(egress)].last_moved; }
  /// Since when a responder has been waiting for its turn there, at the most. Nothing if none is.
  Deadline answers_wait_since(Egress egress) const;

 private:
  struct SourceList {
    boost::intrusive::list<PacketSource, boost::intrusive::constant_time_size<false>> sources;
    /// This may be too high, since a destroyed source just unlinks itself.
    std::size_t length = 0;
  };
  struct Queue {
    std::array<SourceList, 3> lines;
    Traffic turn = Traffic::kResponse;
    Instant last_moved;

    SourceList& line(Traffic traffic) { return lines[static_cast<std::size_t>(traffic)]; }
    const SourceList& line(Traffic traffic) const {
      return lines[static_cast<std::size_t>(traffic)];
    }
    /// Which line goes next, if any holds a source.
    std::optional<Traffic> next();
  };

  static std::size_t index_of(Egress egress) {
    return (egress.port - 1) * kMaxDataVls + egress.vl.value;
  }
  std::size_t quantum_for(Traffic traffic, const SourceList& line) const;
  std::size_t serve(Egress egress, Host& host, std::size_t budget);

  bool queueing_counts_;
  std::array<Queue, kMaxPorts * kMaxDataVls> queues_;
  std::uint32_t waiting_ = 0;  ///< A bit for each queue that may hold a source.
  Instant last_run_;
};

}  // namespace ibemu::transport
