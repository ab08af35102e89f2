#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "fabric/mgmt/mad_layer.h"
#include "fabric/mgmt/sm/subnet.h"

namespace ibemu::fabric::sm {

/// Sends a manager's directed-route SMPs, a window of them at a time, and runs steps in between.
///
/// A step runs once every SMP before it has been answered or given up, along with all the SMPs
/// that those answers led to. So a sweep reads as a list of steps.
class SmpQueue : private MadAgent::Client {
 public:
  template <typename Attribute>
  using Handler = std::function<void(const Attribute&)>;
  using Step = std::function<void()>;

  /// `on_failure` is told of each SMP that timed out or was refused, and may call clear().
  SmpQueue(MadLayer& mads, PortId port, MadRetry retry, std::function<void(Instant)> on_failure);

  template <typename Attribute>
  void get(const Route& route, std::uint32_t modifier, Handler<Attribute> handler) {
    push(wire::directed_smp(wire::Method::kGet, Attribute::kAttribute, modifier, route),
         unpacking(std::move(handler)));
  }

  template <typename Attribute>
  void set(const Route& route, std::uint32_t modifier, const Attribute& value,
           std::type_identity_t<Handler<Attribute>> handler = {}) {
    wire::Mad smp = wire::directed_smp(wire::Method::kSet, Attribute::kAttribute, modifier, route);
    wire::pack(value, wire::Smp::mutable_data(smp));
    push(smp, unpacking(std::move(handler)));
  }

  /// Runs `job` when the window has room for its SMPs, so that a large subnet's never all exist.
  void later(Step job) { jobs_.push_back(std::move(job)); }
  void then(Step step) { steps_.push_back(std::move(step)); }
  /// As then(), but ahead of the steps that are already queued.
  void next(Step step) { steps_.push_front(std::move(step)); }

  /// Sets things going. Not needed within a handler, a job or a step.
  void run(Instant now);
  /// Forgets all that is queued or under way.
  void clear();

  bool is_busy() const { return !steps_.empty() || !in_flight_.empty(); }
  /// The time of the latest answer, for handlers and steps.
  Instant now() const { return now_; }
  std::uint32_t sent() const { return sent_; }

 private:
  using RawHandler = std::function<void(Bytes)>;
  struct Request {
    wire::Mad smp;
    RawHandler handler;
  };

  template <typename Attribute>
  static RawHandler unpacking(Handler<Attribute> handler) {
    if (!handler) return {};
    return [handler = std::move(handler)](Bytes data) { handler(wire::unpack<Attribute>(data)); };
  }

  void push(const wire::Mad& smp, RawHandler handler) {
    waiting_.push_back({smp, std::move(handler)});
  }
  void send_next();
  void on_mad(Instant now, const MadAddress& from, Bytes message) override;
  void on_timeout(Instant now, const MadAddress& to, Bytes request) override;

  std::unique_ptr<MadAgent> agent_;
  MadRetry retry_;
  std::function<void(Instant)> on_failure_;
  std::deque<Request> waiting_;
  std::deque<Step> jobs_;
  std::deque<Step> steps_;
  std::unordered_map<std::uint64_t, RawHandler> in_flight_;
  Instant now_;
  std::uint32_t sent_ = 0;
};

}  // namespace ibemu::fabric::sm
