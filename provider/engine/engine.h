#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "provider/engine/event_channel.h"
#include "provider/engine/fabric_link.h"
#include "provider/engine/linger.h"
#include "provider/process/owned_mutex.h"
#include "transport/adapter.h"

namespace ibemu::provider {

class ProgressThread;

/// One adapter at work in this process, for all contexts that have it open: the transport, its link
/// to the daemon, and the lock that guards them and every verbs object.
///
/// The program's own threads move packets whenever they call a verb. The progress thread stands in
/// when they do not.
class Engine final : private transport::Host {
 public:
  /// Held while anything of the engine's is touched. On release it sends what the holder has made
  /// ready, and leaves the rest to the progress thread.
  class [[nodiscard]] Lock {
   public:
    /// Reading the clock takes as long as a verb that starts no timer and sends nothing.
    enum class Clock : std::uint8_t { kRead, kSkip };

    explicit Lock(Engine& engine, Clock clock = Clock::kRead);
    Lock(const Lock&) = delete;
    ~Lock();

   private:
    Engine& engine_;
  };

  /// Connects to the daemon.
  explicit Engine(std::string device);
  ~Engine() override;

  /// Ends the thread and the link for good. Objects can still be destroyed. Takes the lock itself.
  void shut_down();

  const ipc::AdapterIdentity& identity() const { return identity_; }
  /// The daemon has gone, or a fault was fatal. Objects can still be flushed, polled and destroyed.
  bool has_failed() const { return failed_; }

  // The rest needs a Lock, except where it says otherwise.
  transport::Adapter& adapter() { return adapter_; }
  /// Counts a call of a verb, and refuses it if a fault says so.
  void admit(VerbId verb) {
    if (link_) link_->faults().admit(verb);
  }
  /// These two refuse once the engine has failed.
  void require_working() const;
  ipc::AdapterClient& daemon();
  /// Undoes an earlier request. A daemon that has gone holds nothing, so this cannot fail.
  void give_back(const std::function<void(ipc::AdapterClient&)>& request);
  /// The process's one object for the XRC domain that a file stands for.
  std::shared_ptr<transport::XrcDomain> share_xrc_domain(ipc::AdapterClient::Inode inode);
  /// Publishes how many QPs there are.
  void count_queue_pairs();
  void count_objects(ipc::ObjectKind kind, int change);
  /// Counts up in each forked child.
  unsigned generation() const { return generation_; }
  const PortAttributes& current_port(std::uint8_t number);

  /// Async channels hear of port changes and of the engine's failure.
  EventChannel& open_channel(EventChannel::Kind kind);
  void close_channel(EventChannel& channel);

  /// Takes in what has reached the process, as an adapter would have done by now.
  void catch_up();
  /// A thread has found a CQ empty: takes in packets for it. Returns false if nothing happened.
  bool poll();
  /// That has made a completion: see Linger.
  void linger();
  /// A thread is posting sends.
  void note_post() { has_answered_ |= is_answering_ = linger_.note_post(adapter_.writes_taken()); }
  /// The thread with this bit has taken its completions, and may not poll again soon.
  void leave_poll(ipc::SleepFlag::Sleepers poller);
  /// Waits for a packet, or for a completion on a CQ that has the thread's bit in its tag. Takes
  /// the lock itself.
  void sleep_in_poll(ipc::SleepFlag::Sleepers poller, Instant limit);
  void count_armed_cqs(int change);

  // For pthread_atfork(), without a Lock.
  void before_fork();
  void after_fork_in_parent();
  void after_fork_in_child();

 private:
  friend class ProgressThread;

  MutableBytes reserve(const Flow& flow, transport::Traffic traffic) override {
    return link_->reserve(adapter_.now(), flow, traffic);
  }
  void publish(std::size_t size) override { link_->publish(size); }
  wire::OwedAck& owed_ack(std::uint32_t index) override {
    return link_->shared().owed_acks.at(index);
  }
  QpnBlock claim_qpns() override;
  void show(std::uint32_t row, const QpOutline& qp) override {
    if (link_) link_->shared().queue_pairs.store(row, qp);
  }
  void show_queues(std::uint32_t row, std::uint16_t sends, std::uint16_t receives) override {
    if (link_) link_->shared().queue_pairs.store_queues(row, sends, receives);
  }
  void count_payload(std::size_t bytes) override { link_->count_payload(bytes); }
  void count_drop(const IncidentReport& drop, Bytes packet) override;
  void report(const IncidentReport& incident) override;
  bool may_still_be_queued(const Ends& connection, Instant sent) override;

  bool is_connected() const { return link_ && !failed_; }
  /// Whether more may happen under a lock than its holder asks for.
  bool is_busy();
  /// For a signal handler that could not be delayed, and finds that its own thread has the lock.
  [[noreturn]] void refuse_reentry();
  void connect();
  void adopt_after_fork();
  std::size_t step();
  std::size_t transmit();
  void wake_pollers_with_completions();
  void refresh_faults();
  void refresh_ports();
  void set_port(std::uint8_t number, const ipc::PortStatus& status);
  void broadcast(ibv_event_type type, std::uint8_t port = 0);
  void fail(std::string_view cause = "the fabric's daemon has gone");
  /// For a failure with no caller to refuse, such as an allocation's while packets are being sent.
  /// The transport may be in mid-step, so the adapter fails as a whole.
  void break_down(const std::exception& failure) noexcept;
  void announce_failure(std::string_view cause);
  void flush_after_failure();
  void show_arming();
  void set_polling(bool polling);
  /// A sleeper's last look, after it has raised its flag.
  bool has_work();
  bool has_active_poller() const;
  /// Without the lock: lets one waiting thread have it.
  void give_way() const;

  const std::string device_;
  OwnedMutex mutex_;
  std::atomic<unsigned> contenders_ = 0;  ///< Program threads that wait for the mutex.
  std::atomic<unsigned> handovers_ = 0;   ///< How often one of them has got it.
  std::unique_ptr<FabricLink> link_;      ///< Null in a forked child, until it needs the daemon.
  const ipc::AdapterIdentity identity_;
  transport::Adapter adapter_;
  std::array<ipc::PortStatus, ipc::kMaxPorts> ports_{};
  std::array<std::uint32_t, ipc::kMaxPorts> port_versions_{};
  std::map<const EventChannel*, std::unique_ptr<EventChannel>> channels_;
  std::map<ipc::AdapterClient::Inode, std::weak_ptr<transport::XrcDomain>> xrc_domains_;
  Linger linger_;
  Instant last_poll_;
  int armed_cqs_ = 0;
  unsigned sleeping_pollers_ = 0;
  /// The threads that have a completion to take, and so must not fall asleep.
  ipc::SleepFlag::Sleepers pollers_with_completions_ = 0;
  unsigned generation_ = 0;
  /// The holder of the lock posts after an RDMA WRITE has come, and may spin for the next one.
  bool is_answering_ = false;
  bool has_answered_ = false;  ///< Ever.
  bool just_forked_ = false;
  bool is_locked_for_fork_ = false;
  std::atomic<bool> failed_ = false;
  bool owes_flush_ = false;  ///< It has failed, and has had no memory to flush its QPs with.
  ipc::ShortText failure_{"the device has been closed"};
  std::unique_ptr<ProgressThread> thread_;
};

}  // namespace ibemu::provider
