#pragma once

#include <vector>

#include "ipc/attachment/journal.h"
#include "ipc/control/adapter_client.h"
#include "provider/bypass/inbound.h"
#include "provider/bypass/outbound.h"
#include "provider/engine/injected_faults.h"
#include "provider/engine/queue_checks.h"
#include "provider/process/private_socket.h"
#include "transport/adapter.h"

namespace ibemu::provider {

/// The process's end of an attachment: its rings and lanes, and its side of the wake-up protocol.
class FabricLink {
 public:
  explicit FabricLink(std::string_view device);
  FabricLink(const FabricLink&) = delete;
  ~FabricLink();

  ipc::AdapterClient& client() const { return *client_; }
  ipc::Attachment& shared() const { return shared_; }
  ipc::Presence& presence() const { return presence_; }
  InjectedFaults& faults() { return faults_; }
  int doorbell_fd() const { return doorbell_.fd(); }
  const SocketName& knocker() const { return knocker_; }
  /// Whether the program has left our descriptors alone.
  bool is_intact() const { return doorbell_.is_current(); }

  MutableBytes reserve(Instant now, const Flow& flow, transport::Traffic traffic);
  void publish(std::size_t size) { outbound_.publish(size); }
  void count_payload(std::size_t bytes) {
    std::atomic<std::uint64_t>& total = shared_.counters.payload_bytes;
    total.store(total.load(std::memory_order_relaxed) + bytes, std::memory_order_relaxed);
  }
  void count_drop(const IncidentReport& drop, Bytes packet);
  void report(const IncidentReport& incident);
  /// As transport::Host's function of that name.
  bool may_still_be_queued(Instant now, const Ends& connection, Instant sent);
  /// Shows the daemon that the adapter has dealt with all that it has taken in, and which answers
  /// it has yet to send. To be called after each transmit().
  void show_activity(const transport::Adapter& adapter, bool has_sent);
  /// Wakes whoever has been given work since the last call.
  void notify(Instant now);
  /// Whether one of those may be queued behind the caller, on its CPU.
  bool is_in_the_way() const { return is_in_the_way_; }

  /// Feeds the adapter at most `budget` packets from each ring. Returns how many in all.
  std::size_t receive(transport::Adapter& adapter, std::size_t budget);
  bool has_input() const;
  Instant last_input_by_lane() const { return inbound_.last_used(); }
  /// Asks to be woken when there is room for the adapter's backlog. Returns false if there is now.
  bool await_room(const transport::Adapter& adapter);
  /// When to try the backlog again, even if nobody has made room.
  Deadline deadline(const transport::Adapter& adapter) const;

  /// Takes the daemon's rings so far. Returns false if it is gone.
  bool answer_doorbell() const { return is_intact() && client_->doorbell().answer(); }

  /// In a forked child, which must then neither use nor destroy this object.
  void leave_to_parent();

 private:
  std::size_t take_input(transport::Adapter& adapter, std::size_t budget);
  bool take_notice(transport::Adapter& adapter, const ipc::BypassNotice& notice);

  std::unique_ptr<ipc::AdapterClient> client_;
  ipc::Attachment& shared_;
  ipc::Presence& presence_;
  SocketName doorbell_;
  SocketName knocker_;
  ipc::JournalWriter journal_{shared_.journal};
  InjectedFaults faults_{shared_};
  QueueChecks queue_checks_{journal_};
  Uplink uplink_{shared_.to_fabric};
  std::vector<ipc::RingReader> readers_;
  Offers offers_;
  Outbound outbound_{uplink_};
  InboundBypasses inbound_{uplink_};
  bool daemon_has_work_ = false;
  bool is_in_the_way_ = false;
  bool keys_violated_ = false;
  bool has_shown_backlog_ = false;
};

}  // namespace ibemu::provider
