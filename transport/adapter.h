#pragma once

#include <memory>

#include "transport/base/timers.h"
#include "transport/directory.h"
#include "transport/memory/key_table.h"
#include "transport/owed_acks.h"
#include "transport/queues/completion_gate.h"
#include "transport/reports/reporter.h"
#include "transport/scheduler.h"
#include "wire/packet.h"
#include "wire/port.h"

namespace ibemu::transport {

class Audit;

/// How an adapter bends the ACK timeouts that programs ask for.
struct TimeoutPolicy {
  /// The specification lets an adapter have a least timeout (9.7.6.1.3).
  unsigned min_exponent = 0;
  double scale = 1;  ///< How many times slower than real ones the cables are.
  /// Whether a response that waits for its turn on the link uses up its requester's timeout. If
  /// not, the requester's Host::may_still_be_queued() covers that time.
  bool queueing_counts = true;

  Duration ack_timeout(unsigned exponent) const {
    if (scale == 1) return exponential_time(std::max(exponent, min_exponent));
    const std::chrono::duration<double> longest = std::chrono::years{1};
    const std::chrono::duration<double> scaled =
        exponential_time(std::max(exponent, min_exponent)) * scale;
    return std::chrono::round<Duration>(std::min(scaled, longest));
  }
};

/// One process's share of a channel adapter. PDs, CQs and QPs are objects of their own, which
/// their creator owns and destroys before the adapter.
///
/// It has no socket, thread, lock or clock. Callers serialise access to it and to its objects, and
/// call set_time() before any input. After any input, call transmit() and read deadline() again.
class Adapter {
 public:
  Adapter(Host& host, std::uint8_t port_count, const TimeoutPolicy& timeouts = {});
  ~Adapter();

  /// Reports misuse that hardware hides. Call it before any object is made.
  void start_audit();

  std::uint8_t port_count() const { return port_count_; }
  bool has_port(unsigned number) const { return number >= 1 && number <= port_count_; }
  const PortAttributes& port(std::uint8_t number) const { return ports_[number - 1]; }
  void set_port(std::uint8_t number, const PortAttributes& port);

  /// Timers that start, and completions that are made, from here on count from `now`, which
  /// never decreases.
  void set_time(Instant now) { now_ = now; }

  /// Takes a packet, LRH through ICRC, that has reached a port. It never waits for room to send.
  void receive(std::uint8_t port, Bytes bytes);
  /// Sends about `budget` packets at most on each VL. Returns how much work that was.
  std::size_t transmit(std::size_t budget);
  /// Whether packets wait to be sent, for lack of budget or of room.
  bool has_backlog() const { return scheduler_.has_work(); }
  bool has_backlog(Egress egress) const { return scheduler_.has_work(egress); }
  Deadline answers_wait_since(Egress egress) const { return scheduler_.answers_wait_since(egress); }

  /// Does a bounded share of what is due, so that a mass of timers cannot keep packets out.
  void handle_timeouts() { timers_.expire(now_); }
  /// Has the QP ask Host::may_still_be_queued() again, if its timeout is waiting for that.
  void review_timeout(Qpn qp);
  Deadline deadline() const { return timers_.deadline(); }
  bool has_deadline_before(Instant time) const { return timers_.has_deadline_before(time); }

  /// A catastrophic error: every QP goes to Error and flushes.
  void fail(std::string_view cause);
  /// For the copy in a forked child. The QPs so far are the parent's: they fall silent for good.
  void disown_queue_pairs();

  /// The tags of the CQs that have been given a completion since the last call, joined by OR.
  std::uint32_t take_completed_tags() { return std::exchange(completed_tags_, 0); }

  /// RDMA WRITEs that have ended here and made no completion.
  std::uint64_t writes_taken() const { return writes_taken_; }

  void report(const IncidentReport& incident) { reporter_.report(now_, incident); }
  CompletionGate& completion_gate() { return completion_gate_; }

  // For the adapter's objects.
  Instant now() const { return now_; }
  const TimeoutPolicy& timeouts() const { return timeouts_; }
  KeyTable& keys() { return keys_; }
  Directory& directory() { return directory_; }
  Scheduler& scheduler() { return scheduler_; }
  OwedAcks& owed_acks() { return owed_acks_; }
  TimerQueue& timers() { return timers_; }
  /// Null unless it has been started.
  Audit* audit() const { return audit_.get(); }
  Host& host() const { return host_; }
  /// Of the packet that is being received, or else of a request from the far end of `ends`.
  void count_drop(Ends ends, DropReason reason, std::string_view cause = {});
  void note_completion(std::uint32_t tag) { completed_tags_ |= tag; }
  void count_write() { ++writes_taken_; }
  /// Has the next transmit() fail the QP, which may be at work just now.
  void note_cq_overrun(Qpn qp) { qps_of_overrun_cqs_.push_back(qp); }

 private:
  bool is_addressed_to(std::uint8_t port_number, const wire::Packet& packet) const;
  void dispatch(std::uint8_t port, Bytes bytes);
  void deliver(QueuePair& qp, std::uint8_t port_number, const wire::Packet& packet);
  void receive_multicast(std::uint8_t port, const wire::Packet& packet);
  void fail_qps_of_overrun_cqs();

  Host& host_;
  std::uint8_t port_count_;
  TimeoutPolicy timeouts_;
  std::array<PortAttributes, kMaxPorts> ports_;
  Instant now_;
  KeyTable keys_;
  Directory directory_;
  Scheduler scheduler_{timeouts_.queueing_counts};
  OwedAcks owed_acks_{host_, scheduler_};
  TimerQueue timers_;
  CompletionGate completion_gate_{*this};
  Reporter reporter_{host_};
  std::unique_ptr<Audit> audit_;
  Bytes arriving_;
  bool is_dropped_ = false;  ///< Whether the QP has dropped the packet that deliver() gave it.
  std::uint32_t completed_tags_ = 0;
  std::uint64_t writes_taken_ = 0;
  std::vector<Qpn> qps_of_overrun_cqs_;
};

}  // namespace ibemu::transport
