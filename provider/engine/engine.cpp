#include "provider/engine/engine.h"

#include "ipc/control/fabric_directory.h"
#include "ipc/rings/ring_bounds.h"
#include "os/clock.h"
#include "provider/engine/port_events.h"
#include "provider/engine/progress_thread.h"
#include "transport/base/refusal.h"

namespace ibemu::provider {
namespace {

using namespace std::chrono_literals;

/// Packets handled before the other side hears of them. Small batches let the two overlap.
constexpr std::size_t kBatch = 32;
/// A call that leaves more than this many to send hands the rest on, so that it returns promptly.
constexpr std::size_t kMaxPacketsInCall = 256;
/// A thread that polled this recently is taken to be polling still.
constexpr Duration kPollerPresence = 100us;
/// About 17 ms. A healthy peer can be that long in getting a core.
constexpr unsigned kMinAckTimeout = 12;

void make_way(Instant now) {
  constinit thread_local os::AdaptiveWait wait;
  wait.make_way(now);
}

}  // namespace

Engine::Lock::Lock(Engine& engine, Clock clock) : engine_(engine) {
  if (!engine.mutex_.try_lock()) {
    if (engine.mutex_.is_held_by_caller()) engine.refuse_reentry();
    ++engine.contenders_;
    engine.mutex_.lock();
    --engine.contenders_;
    ++engine.handovers_;
  }
  std::unique_lock held{engine.mutex_, std::adopt_lock};
  if (clock == Clock::kRead || engine.is_busy()) engine.adapter_.set_time(os::now());
  if (engine.just_forked_) engine.adopt_after_fork();
  engine.refresh_faults();
  held.release();
}

Engine::Lock::~Lock() {
  try {
    if (engine_.owes_flush_) engine_.flush_after_failure();
    engine_.transmit();
  } catch (const std::exception& failure) {
    engine_.break_down(failure);
  }
  const bool makes_way = std::exchange(engine_.is_answering_, false) && engine_.link_ &&
                         engine_.link_->is_in_the_way();
  const Instant now = engine_.adapter_.now();
  if (engine_.thread_) engine_.thread_->review();
  engine_.mutex_.unlock();
  if (makes_way) make_way(now);
}

Engine::Engine(std::string device)
    : device_(std::move(device)),
      link_(std::make_unique<FabricLink>(device_)),
      identity_(link_->client().identity()),
      adapter_(*this, std::min<std::uint8_t>(identity_.port_count, ipc::kMaxPorts),
               {.min_exponent = kMinAckTimeout,
                .scale = std::max(identity_.time_scale, 1.0),
                .queueing_counts = identity_.is_paced}) {
  if (ipc::is_switched_on(ipc::kCheckVariable)) adapter_.start_audit();
  const Lock lock{*this};
  connect();
}

Engine::~Engine() { shut_down(); }

void Engine::shut_down() {
  std::unique_lock lock{mutex_};
  std::unique_ptr<ProgressThread> thread = std::move(thread_);
  failed_ = true;
  lock.unlock();
  thread.reset();
  lock.lock();
  adapter_.completion_gate().set_policy(nullptr);
  link_.reset();
}

bool Engine::is_busy() {
  return adapter_.has_backlog() || !adapter_.completion_gate().is_open() || !link_ ||
         link_->faults().is_stale();
}

void Engine::refuse_reentry() {
  constexpr const char* kCause =
      "it was called in the handler of a signal, such as SIGSEGV, that another verb had caused";
  report({{.kind = Incident::Kind::kRefusal}, "a verb failed with EDEADLK", kCause});
  if (link_) link_->notify(adapter_.now());
  transport::refuse(EDEADLK, kCause);
}

void Engine::connect() {
  if (!link_) {
    auto link = std::make_unique<FabricLink>(device_);
    transport::require(link->client().identity().guid == identity_.guid, ENODEV,
                       "the inherited context belongs to another node");
    link_ = std::move(link);
  }
  show_arming();
  port_versions_ = {};
  refresh_ports();
  refresh_faults();
  thread_ = std::make_unique<ProgressThread>(*this);
}

ipc::AdapterClient& Engine::daemon() {
  if (!thread_) connect();
  if (!link_->is_intact()) fail();
  require_working();
  return link_->client();
}

void Engine::require_working() const {
  if (failed_) throw transport::Refusal{EIO, std::string{failure_.view()}};
}

void Engine::give_back(const std::function<void(ipc::AdapterClient&)>& request) {
  if (!is_connected() || !link_->is_intact()) return;
  try {
    request(link_->client());
  } catch (const std::system_error&) {
    fail();
  }
}

std::shared_ptr<transport::XrcDomain> Engine::share_xrc_domain(ipc::AdapterClient::Inode inode) {
  std::shared_ptr<transport::XrcDomain> domain = xrc_domains_[inode].lock();
  if (domain) return domain;
  domain = {new transport::XrcDomain, [this, inode](transport::XrcDomain* ended) {
              xrc_domains_.erase(inode);
              delete ended;
            }};
  xrc_domains_[inode] = domain;
  return domain;
}

void Engine::count_queue_pairs() {
  if (link_) link_->shared().counters.queue_pairs = adapter_.directory().queue_pairs().size();
}

void Engine::count_objects(ipc::ObjectKind kind, int change) {
  if (link_) link_->shared().counters.objects[static_cast<std::size_t>(kind)] += change;
}

// Moving packets.

std::size_t Engine::step() {
  refresh_faults();
  if (!is_connected()) return 0;
  refresh_ports();
  const std::size_t received = link_->receive(adapter_, kBatch);
  adapter_.handle_timeouts();
  return received + transmit();
}

void Engine::catch_up() {
  for (ipc::Lap lap; is_connected() && !lap.is_over(); lap.advance(kBatch)) {
    if (link_->receive(adapter_, kBatch) == 0) return;
  }
}

std::size_t Engine::transmit() {
  if (!link_) return 0;
  std::size_t total = 0;
  std::size_t sent = 0;
  do {
    total += sent = adapter_.transmit(kBatch);
    link_->notify(adapter_.now());
  } while (sent >= kBatch && total < kMaxPacketsInCall);
  link_->show_activity(adapter_, /*has_sent=*/total != 0);
  wake_pollers_with_completions();
  return total;
}

void Engine::count_drop(const IncidentReport& drop, Bytes packet) {
  link_->count_drop(drop, packet);
}

void Engine::report(const IncidentReport& incident) {
  if (link_) link_->report(incident);
}

bool Engine::may_still_be_queued(const Ends& connection, Instant sent) {
  return adapter_.port(connection.port).state == PortState::kActive &&
         link_->may_still_be_queued(adapter_.now(), connection, sent);
}

transport::Host::QpnBlock Engine::claim_qpns() {
  return {daemon().claim_qpn_block(), ipc::AdapterClient::kQpnBlockSize};
}

// Waiting.

bool Engine::poll() {
  adapter_.set_time(last_poll_ = os::now());
  set_polling(true);
  return step() != 0;
}

void Engine::linger() {
  while (armed_cqs_ == 0 && linger_.stays(adapter_.now(), adapter_.writes_taken())) poll();
}

void Engine::leave_poll(ipc::SleepFlag::Sleepers poller) {
  pollers_with_completions_ &= ~poller;
  set_polling(false);
}

void Engine::count_armed_cqs(int change) {
  armed_cqs_ += change;
  show_arming();
  set_polling(false);
  if (change < 0) return;
  // Whoever arms a CQ is about to block. Senders have left what has just come for it to poll.
  // As in ipc/rings/wakeup.h, either they see that it is armed or it sees their packets.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  last_poll_ = {};
  step();
}

void Engine::show_arming() {
  if (link_) link_->presence().is_armed = armed_cqs_ > 0 ? 1 : 0;
}

void Engine::set_polling(bool polling) {
  if (!link_) return;
  std::atomic<std::uint32_t>& flag = link_->presence().is_polling;
  if ((flag.load(std::memory_order_relaxed) != 0) != polling)
    flag.store(polling ? 1 : 0, std::memory_order_relaxed);
}

bool Engine::has_active_poller() const {
  return sleeping_pollers_ != 0 || adapter_.now() - last_poll_ < os::at_pace(kPollerPresence);
}

void Engine::give_way() const {
  const unsigned before = handovers_;
  while (contenders_ != 0 && handovers_ == before) std::this_thread::yield();
}

bool Engine::has_work() { return link_->has_input() || !link_->await_room(adapter_); }

/// What one thread has completed, another may be asleep waiting for.
void Engine::wake_pollers_with_completions() {
  const ipc::SleepFlag::Sleepers pollers = adapter_.take_completed_tags();
  pollers_with_completions_ |= pollers;
  if (pollers != 0 && sleeping_pollers_ != 0) link_->presence().poller_asleep.wake(pollers);
}

void Engine::sleep_in_poll(ipc::SleepFlag::Sleepers poller, Instant limit) {
  ipc::SleepFlag* flag = nullptr;
  {
    const Lock lock{*this};
    const bool has_completion = (pollers_with_completions_ & poller) != 0;
    pollers_with_completions_ &= ~poller;
    if (!is_connected() || has_completion) return;
    flag = &link_->presence().poller_asleep;
    flag->raise();
    if (has_work()) return flag->lower();
    ++sleeping_pollers_;
  }
  flag->sleep(poller, limit);
  const Lock lock{*this};
  if (--sleeping_pollers_ == 0) flag->lower();
}

// Ports and events.

const PortAttributes& Engine::current_port(std::uint8_t number) {
  daemon();
  refresh_ports();
  return adapter_.port(number);
}

void Engine::refresh_faults() {
  if (!is_connected() || !link_->faults().is_stale()) return;
  link_->faults().refresh(adapter_);
  if (const std::string_view cause = link_->faults().fatal(); !cause.empty()) fail(cause);
}

void Engine::refresh_ports() {
  for (std::uint8_t index = 0; index < adapter_.port_count(); ++index) {
    const auto& published = link_->shared().ports[index];
    const std::uint32_t version = published.version();
    if (version == port_versions_[index]) continue;
    if (const auto status = published.try_load()) {
      port_versions_[index] = version;
      set_port(index + 1, *status);
    }
  }
}

void Engine::set_port(std::uint8_t number, const ipc::PortStatus& status) {
  const ipc::PortStatus before = std::exchange(ports_[number - 1], status);
  adapter_.set_port(number, status.attributes);
  for (const ibv_event_type type : port_events(before, status)) broadcast(type, number);
}

void Engine::broadcast(ibv_event_type type, std::uint8_t port) {
  for (const auto& [address, channel] : channels_) {
    if (channel->kind() == EventChannel::Kind::kAsync) channel->post(port, type);
  }
}

EventChannel& Engine::open_channel(EventChannel::Kind kind) {
  auto channel = std::make_unique<EventChannel>(kind);
  EventChannel& opened = *channel;
  channels_.emplace(&opened, std::move(channel));
  return opened;
}

void Engine::close_channel(EventChannel& channel) { channels_.erase(&channel); }

// Failing.

void Engine::fail(std::string_view cause) {
  if (failed_) return;
  refresh_ports();
  catch_up();
  announce_failure(cause);
}

void Engine::break_down(const std::exception& failure) noexcept try {
  const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&failure) != nullptr;
  if (!failed_) announce_failure(lacks_memory ? "the process ran out of memory" : failure.what());
} catch (const std::exception&) {
  return;  // The next verb tries the flush again.
}

/// All but the flush works with no memory to spare.
void Engine::announce_failure(std::string_view cause) {
  failed_ = true;
  owes_flush_ = true;
  failure_ = ipc::ShortText{cause};
  if (link_) link_->shared().activity.has_failed = 1;
  report({{.kind = Incident::Kind::kEvent}, "IBV_EVENT_DEVICE_FATAL", cause});
  if (link_) link_->notify(adapter_.now());
  broadcast(IBV_EVENT_DEVICE_FATAL);
  flush_after_failure();
}

void Engine::flush_after_failure() {
  adapter_.fail(failure_.view());
  owes_flush_ = false;
  if (link_) link_->notify(adapter_.now());
}

// fork().

/// A crash inside a verb may have a handler that forks, to start a debugger say.
void Engine::before_fork() {
  if (mutex_.is_held_by_caller()) return;
  mutex_.lock();
  is_locked_for_fork_ = true;
}

void Engine::after_fork_in_parent() {
  if (std::exchange(is_locked_for_fork_, false)) mutex_.unlock();
}

/// The child has no thread and no rings. Its copies of our sockets must go at once, or the daemon
/// would not see the parent die. All else can wait, since most children only call exec().
void Engine::after_fork_in_child() {
  if (link_) link_.release()->leave_to_parent();
  if (thread_) thread_.release()->leave_to_parent();
  for (const auto& [address, channel] : channels_) channel->leave_to_parent();
  contenders_ = 0;
  sleeping_pollers_ = 0;
  just_forked_ = true;
  ++generation_;
  if (std::exchange(is_locked_for_fork_, false)) mutex_.unlock();
}

void Engine::adopt_after_fork() {
  for (const auto& [address, channel] : channels_) channel->reopen();
  adapter_.completion_gate().set_policy(nullptr);
  adapter_.disown_queue_pairs();
  just_forked_ = false;
}

}  // namespace ibemu::provider
