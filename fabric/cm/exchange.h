#pragma once

#include <memory>

#include "fabric/base/timer.h"
#include "fabric/cm/route.h"
#include "wire/mad/cm.h"

namespace ibemu::fabric::cm {

class ConnectionManager;
using wire::cm::CommunicationId;

/// One side of a conversation between connection managers: a Connection or a ServiceLookup.
///
/// Its manager owns it, so that it can finish the conversation after its user has let go.
class Exchange {
 public:
  /// Linux's choices: an answer may take 4.3 s, and is asked for 16 times.
  static constexpr std::uint8_t kResponseTimeout = 20;
  static constexpr std::uint8_t kMaxRetries = 15;

  Exchange(ConnectionManager& manager, CommunicationId id, const Route& route);
  virtual ~Exchange() = default;

  const Route& route() const { return route_; }
  void set_handler(EventHandler handler) { handler_ = std::move(handler); }

  virtual void accept(Instant now, const Parameters& parameters) = 0;
  virtual void reject(Instant now, wire::cm::Reject::Reason reason, Bytes private_data) = 0;
  /// Forgets a request unanswered, so that the peer's next try counts as new.
  virtual void ignore() = 0;

  /// No event follows. Whatever is open is refused or closed, and then the exchange ends.
  void release();

  /// The peer has sent its request again.
  virtual void on_repeated_request(Instant now) = 0;

 protected:
  /// What release() does about the present state. If it leaves no timer running, the exchange ends.
  virtual void abandon(Instant now) = 0;
  /// The last try has had no answer, or the time given to wait() has passed.
  virtual void on_timeout(Instant now) = 0;

  void send(Instant now, const wire::Mad& mad);
  /// Sends again after each `interval` until stop(), or until `retries` are spent.
  void send_until_answered(Instant now, const wire::Mad& mad, Duration interval, unsigned retries);
  void send_again(Instant now);
  void wait(Instant until);
  /// Puts the next try off.
  void postpone(Instant until);
  void stop();
  void report(Event event) const;

  ConnectionManager& manager() const { return manager_; }
  CommunicationId id() const { return id_; }

 private:
  void expire(Instant now);
  void tidy(Instant now);

  ConnectionManager& manager_;
  CommunicationId id_;
  Route route_;
  EventHandler handler_;
  bool released_ = false;
  std::optional<wire::Mad> last_sent_;
  Duration interval_{};
  unsigned retries_left_ = 0;
  Timer timer_;
  Timer tidy_timer_;
};

/// Fills a message's private data. Throws EINVAL if it does not fit.
void copy_private_data(Bytes data, MutableBytes field);

/// For a std::unique_ptr that stands for a user's hold on an exchange.
struct Release {
  void operator()(Exchange* exchange) const { exchange->release(); }
};
template <typename T>
using Held = std::unique_ptr<T, Release>;

}  // namespace ibemu::fabric::cm
