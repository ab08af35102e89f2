#include "provider/engine/progress_thread.h"

#include <poll.h>
#include <sys/socket.h>

#include "os/clock.h"
#include "os/unix_socket.h"
#include "provider/engine/engine.h"

namespace ibemu::provider {
namespace {

/// While a poller does the work, the thread looks in this often, in case the poller has left.
constexpr Duration kNap = std::chrono::milliseconds{1};
/// It does so for this long after a packet has come by a lane, whose writer then need not wake it.
constexpr Duration kLaneMemory = std::chrono::milliseconds{20};

}  // namespace

ProgressThread::ProgressThread(Engine& engine) : engine_(engine) {
  auto [bell, button] = os::socket_pair(SOCK_STREAM);
  alarm_bell_ = PrivateSocket{std::move(bell)};
  alarm_button_ = PrivateSocket{std::move(button)};
  thread_.emplace([this] { run(); });
}

ProgressThread::~ProgressThread() {
  {
    const std::scoped_lock lock{engine_.mutex_};
    stopping_ = true;
    alarm_button_ = {};  // Hanging up rings the bell, even if the program has closed it for us.
  }
  thread_.reset();
}

void ProgressThread::leave_to_parent() {
  alarm_bell_ = {};
  alarm_button_ = {};
}

void ProgressThread::review() {
  if (!asleep_) return;
  const transport::Adapter& adapter = engine_.adapter_;
  if (!adapter.has_backlog() && !adapter.has_deadline_before(wake_at_.value_or(Instant::max())))
    return;
  Deadline due = adapter.deadline();
  if (adapter.has_backlog()) {
    const bool is_attended = awaits_room_ && engine_.link_->await_room(adapter);
    due = earliest(
        due, is_attended ? engine_.link_->deadline(adapter) : adapter.now() + os::at_pace(kNap));
  }
  if (earliest(due, wake_at_) == wake_at_) return;
  asleep_ = false;
  alarm_button_.send(bytes_of("!"));
}

void ProgressThread::run() try {
  bool has_short_turns = false;
  while (true) {
    {
      const std::scoped_lock lock{engine_.mutex_};
      if (stopping_ || engine_.has_failed()) return;
      // They make its yields worth less, so only a program that spins on its memory gets them.
      if (engine_.has_answered_ && !std::exchange(has_short_turns, true)) os::ask_for_short_turns();
    }
    if (work()) sleep();
  }
} catch (const std::exception& failure) {
  const std::scoped_lock lock{engine_.mutex_};
  engine_.break_down(failure);
}

bool ProgressThread::work() {
  std::unique_lock lock{engine_.mutex_};
  const Instant now = os::now();
  engine_.adapter_.set_time(now);
  if (auto& cpu = engine_.link_->presence().thread_cpu; cpu != sched_getcpu()) cpu = sched_getcpu();
  const std::uint64_t writes = engine_.adapter_.writes_taken();
  const bool worked = engine_.step() != 0;
  if (engine_.adapter_.writes_taken() != writes)
    engine_.linger_.note_missed_write(now - engine_.last_poll_);
  if (engine_.has_active_poller()) return plan_sleep(/*behind_poller=*/true);
  engine_.set_polling(false);
  lock.unlock();

  if (worked) {
    wait_.reset();
    // The mutex is not fair, and a stream of packets would keep the program out for good.
    engine_.give_way();
    return false;
  }
  if (wait_.pause(now)) return false;
  lock.lock();
  return plan_sleep(/*behind_poller=*/false);
}

bool ProgressThread::plan_sleep(bool behind_poller) {
  const transport::Adapter& adapter = engine_.adapter_;
  FabricLink& link = *engine_.link_;
  const bool naps =
      behind_poller && adapter.now() - link.last_input_by_lane() < os::at_pace(kLaneMemory);
  link.presence().thread_naps.store(naps ? 1 : 0, std::memory_order_relaxed);
  ipc::SleepFlag& flag = link.presence().thread_asleep;
  ++link.presence().thread_sleeps;
  flag.raise();
  wake_at_ = earliest(adapter.deadline(), link.deadline(adapter));
  awaits_room_ = !behind_poller && adapter.has_backlog();
  if (behind_poller) {
    if (naps || adapter.has_backlog() || link.has_input()) {
      wake_at_ = earliest(wake_at_, adapter.now() + os::at_pace(kNap));
    }
  } else if (engine_.has_work()) {
    flag.lower();
    return false;
  }
  return asleep_ = true;
}

void ProgressThread::sleep() {
  // Only this thread writes wake_at_, and the link is there for as long as the thread is.
  const timespec timeout =
      os::to_timespec(wake_at_ ? std::max(*wake_at_ - os::now(), Duration{}) : Duration{});
  const SocketName& knocker = engine_.link_->knocker();
  std::array<pollfd, 3> bells{{{.fd = engine_.link_->doorbell_fd(), .events = POLLIN},
                               {.fd = alarm_bell_.fd(), .events = POLLIN},
                               {.fd = knocker.fd(), .events = POLLIN}}};
  ppoll(bells.data(), bells.size(), wake_at_ ? &timeout : nullptr, nullptr);

  std::array<std::uint8_t, 64> rings;
  const bool daemon_gone = bells[0].revents != 0 && !engine_.link_->answer_doorbell();
  const bool alarm_gone = bells[1].revents != 0 && alarm_bell_.receive(rings) == 0;
  const bool knocker_gone =
      bells[2].revents != 0 && knocker.receive(rings) == 0 && !knocker.is_current();
  wait_.reset();
  const std::scoped_lock lock{engine_.mutex_};
  asleep_ = false;
  engine_.link_->presence().thread_asleep.lower();
  if (!stopping_ && (daemon_gone || alarm_gone || knocker_gone)) engine_.fail();
}

}  // namespace ibemu::provider
