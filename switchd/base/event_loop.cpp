#include "switchd/base/event_loop.h"

#include <utility>  // Boost 1.74 uses std::exchange without it.

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>

namespace ibemu::switchd {

namespace asio = boost::asio;
using boost::system::error_code;

struct EventLoop::State {
  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_1};
  asio::signal_set signals{context, SIGINT, SIGTERM};
  asio::steady_timer timer{context};
  Deadline timer_set_for;
  bool woken = false;
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}

void EventLoop::on_signal(Callback callback) {
  state_->signals.async_wait([this, callback = std::move(callback)](error_code, int) {
    state_->woken = true;
    callback();
  });
}

EventLoop::~EventLoop() = default;

bool EventLoop::poll() {
  // A client that never stops writing would keep io_context::poll() from returning.
  constexpr int kMaxCallbacks = 256;
  int count = 0;
  while (count < kMaxCallbacks && state_->context.poll_one() != 0) ++count;
  return count > 0;
}

void EventLoop::sleep(Deadline deadline) {
  if (deadline && deadline != state_->timer_set_for) {
    state_->timer_set_for = deadline;
    state_->timer.expires_at(*deadline);
    state_->timer.async_wait([this](error_code cancelled) {
      if (cancelled) return;
      state_->timer_set_for.reset();
      state_->woken = true;
    });
  }
  state_->woken = false;
  while (!state_->woken && state_->context.run_one() != 0) continue;
}

struct Watch::State {
  EventLoop::State& loop;
  asio::posix::stream_descriptor descriptor;
};

Watch::Watch(EventLoop& loop, int fd)
    : state_(std::make_shared<State>(State{*loop.state_, {loop.state_->context, fd}})) {}

Watch::~Watch() { state_->descriptor.release(); }

void Watch::while_readable(std::function<bool()> callback) {
  state_->descriptor.async_wait(
      asio::posix::descriptor_base::wait_read,
      [this, state = state_, callback = std::move(callback)](error_code) mutable {
        if (!state->descriptor.is_open()) return;
        state->loop.woken = true;
        if (callback() && state->descriptor.is_open()) while_readable(std::move(callback));
      });
}

void Watch::when_writable(EventLoop::Callback callback) {
  state_->descriptor.async_wait(asio::posix::descriptor_base::wait_write,
                                [state = state_, callback = std::move(callback)](error_code) {
                                  if (!state->descriptor.is_open()) return;
                                  state->loop.woken = true;
                                  callback();
                                });
}

}  // namespace ibemu::switchd
