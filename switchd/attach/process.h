#pragma once

#include <functional>
#include <memory>
#include <set>

#include "fabric/fabric.h"
#include "ipc/attachment/journal.h"
#include "ipc/control/adapter_client.h"
#include "os/shared_memory.h"
#include "os/unix_socket.h"
#include "switchd/attach/bypass_port.h"
#include "switchd/attach/inbox.h"
#include "switchd/base/event_loop.h"
#include "switchd/base/program.h"
#include "switchd/base/quotas.h"

namespace ibemu::switchd {

/// How many of an adapter's ports programs see.
constexpr std::uint8_t usable_ports(const DeviceSpec& adapter) {
  return std::min<std::uint8_t>(adapter.port_count, ipc::kMaxPorts);
}

/// One process's attachment to one adapter, from the daemon's side.
class Process {
 public:
  /// Whoever keeps the lanes.
  class LaneOffice {
   public:
    virtual ~LaneOffice() = default;

    /// Returns false if the notice has to wait, and with it all that is behind it.
    virtual bool take_notice(Instant now, Process& sender, const ipc::BypassNotice& notice) = 0;
    /// As in ipc::LagGauge, of the lanes to the process.
    virtual bool has_unread_before(const Process& reader, Instant time) const = 0;
    virtual bool has_read_until(const Process& reader, Instant time) const = 0;
  };

  /// How many the daemon keeps for it.
  static constexpr std::size_t kDescriptors = 4;

  Process(EventLoop& loop, fabric::Fabric& fabric, LaneOffice& lanes, DeviceId adapter,
          Program program, Quotas::Claim claim);

  /// Each ipc::AttachmentDescriptor, to be sent to the process. Can be taken once.
  os::Descriptors take_descriptors() { return std::move(descriptors_); }

  DeviceId adapter() const { return adapter_; }
  const std::shared_ptr<Program>& program() const { return program_; }
  ipc::Attachment& shared() const { return shared_; }
  const BypassPort& bypass_port() const { return bypass_port_; }
  std::uint32_t queue_pairs() const;
  std::vector<ipc::QpSummary> queue_pair_table() const { return shared_.queue_pairs.list(); }
  /// By the process's own count, and for want of room in it.
  DropCounters<> drops(std::uint8_t port) const;
  std::uint64_t payload_bytes() const {
    return offence_.empty() ? shared_.counters.payload_bytes.load() : 0;
  }

  void publish(std::uint8_t port, const ipc::PortStatus& status);
  void publish(ipc::NodeFaults faults);
  /// Whether it has had work for a long time, and has done none.
  bool is_idle_despite_work(Instant now) const;
  /// Whether it is idle despite work because it is stopped, as far as the daemon can tell.
  bool is_stopped(Instant now) const {
    return is_idle_despite_work(now) && may_be_stopped(*program_);
  }
  /// Whether it has taken in or sent a packet lately.
  bool is_active(Instant now) const;
  /// Whether packets have waited for it for longer than they would if it had a core to itself.
  bool has_unread_packets(Instant now) const;

  // A queue check follows the packets through a process with these three.
  /// Whether it has taken in every packet that had reached it by `time`.
  bool has_read_until(Instant time) const;
  /// Whether each of its responders that had an answer to send by `time` has had a turn since.
  bool has_answered_until(std::size_t channel, Instant time) const;
  /// How far the daemon has read the ring from it. Nothing if the ring is empty.
  std::optional<ipc::Ring::Position> sending_position(std::size_t channel) const;

  /// Hands the fabric a batch from each ring, and moves queued packets on. Returns true if any
  /// packet moved.
  bool poll(Instant now);

  /// Passes on what is new in the journal. Returns true if there was anything.
  bool read_journal(const std::function<void(ipc::JournalEntry)>& take);

  /// As Inbox::admits() and Inbox::put().
  [[nodiscard]] bool admits(std::size_t channel);
  [[nodiscard]] bool put(std::size_t channel, wire::Opcode opcode, Bytes packet);
  void put(std::size_t channel, const ipc::BypassNotice& notice);

  /// Wakes whichever thread should take what has been put since the last call.
  void notify(Instant now);

  /// The daemon's side of ipc/rings/wakeup.h: announce_sleep(), a last poll(), then hand_over(),
  /// which wakes the process for anything unread and says when poll() is next due.
  void announce_sleep();
  Deadline hand_over();
  void announce_waking() { shared_.daemon_asleep.lower(); }

  /// The process has closed the adapter, or died.
  void hang_up() { hung_up_ = true; }
  bool has_hung_up() const { return hung_up_; }
  /// Or else its adapter has failed. It then gets and sends no more packets.
  bool is_out_of_service() const { return hung_up_ || !program_->fatal.empty(); }
  /// What it has done that it has to be cut off for. Empty while it keeps to the protocol.
  std::string_view offence() const { return offence_; }
  /// Stops holding up the fabric, once nothing more is delivered to this process.
  void release_fabric(Instant now);
  bool has_packets_to_send() const;
  /// For a process that has hung up, once its rings are empty and its lanes have ended: sends the
  /// acknowledgements that it still owed. Returns false if some have to wait for credit.
  bool send_owed_acks(Instant now);

  /// The daemon has heard the last of it.
  bool has_departed = false;
  /// What the process holds, once for each time that it asked.
  std::vector<std::size_t> qpn_blocks;
  std::multiset<Lid> multicast_lids;
  std::multiset<ipc::AdapterClient::Inode> xrc_domains;

 private:
  struct Channel {
    ipc::RingReader outgoing;
    Inbox inbox;
    ipc::Lap since_hang_up;
  };

  PortId port_of(std::size_t channel) const;
  std::uint32_t sending_channels() const;
  bool send(Instant now, std::size_t channel, Bytes record);
  Inbox& inbox_for_news(std::size_t channel);
  bool send_batch(Instant now, std::size_t channel);
  bool service(Instant now, std::size_t channel);
  bool has_unread_before(Instant time) const;
  void mark_inboxes(Instant now);
  void wake_thread();
  void count_violations();

  Quotas::Claim claim_;
  fabric::Fabric& fabric_;
  LaneOffice& lanes_;
  DeviceId adapter_;
  std::shared_ptr<Program> program_;
  os::Descriptors descriptors_;
  os::Mapping memory_;
  ipc::Attachment& shared_;
  ipc::JournalReader journal_{shared_.journal};
  BypassPort bypass_port_{descriptors_};
  ipc::Presence& presence_ = bypass_port_.presence();
  ipc::Doorbell doorbell_;
  Watch watch_;
  std::vector<Channel> channels_;

  std::uint32_t receiving_channels_ = 0;
  bool has_news_ = false;
  bool has_one_sided_request_ = false;
  Deadline grace_ends_;
  bool hung_up_ = false;
  std::size_t next_owed_ack_ = 0;
  ipc::Garbage garbage_;
  std::string_view offence_;

  struct PortTotals {
    std::uint64_t dropped_while_paused = 0;
    std::uint64_t reported_pkey_violations = 0;
    std::uint64_t reported_qkey_violations = 0;
  };
  std::vector<PortTotals> ports_;
};

}  // namespace ibemu::switchd
