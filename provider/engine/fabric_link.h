#pragma once

#include <vector>

#include "link/adapter_client.h"
#include "link/journal.h"
#include "provider/engine/injected_faults.h"
#include "provider/engine/pause_inquiry.h"
#include "provider/engine/private_socket.h"
#include "transport/adapter.h"

namespace ibemu::provider {

/// The process's end of an attachment: its rings, and its side of the wake-up protocol.
class FabricLink {
 public:
  explicit FabricLink(std::string_view device);
  FabricLink(const FabricLink&) = delete;
  ~FabricLink();

  link::AdapterClient& client() const { return *client_; }
  link::Attachment& shared() const { return shared_; }
  InjectedFaults& faults() { return faults_; }
  int doorbell_fd() const { return doorbell_.fd(); }
  /// Whether the program has left our descriptors alone.
  bool is_intact() const { return doorbell_.is_current(); }

  MutableBytes reserve(transport::Egress egress, transport::Traffic traffic);
  void publish(transport::Egress egress, std::size_t size);
  void count_drop(const IncidentReport& drop, Bytes packet);
  void report(const IncidentReport& incident);
  bool awaits_paused_process(const Ends& connection);
  /// Says since when packets that have been taken in wait for this process to go on, if any do.
  void set_unfinished(Deadline since);
  void set_attention(link::Attention attention);
  /// Wakes the daemon if it has been given work since the last call.
  void notify();

  /// Feeds the adapter at most `budget` packets from each ring. Returns how many in all.
  std::size_t receive(transport::Adapter& adapter, std::size_t budget);
  bool has_input() const;
  /// Asks to be woken when there is room for the adapter's backlog. Returns false if there is now.
  bool await_room(const transport::Adapter& adapter);

  /// Takes the daemon's rings so far. Returns false if it is gone.
  bool answer_doorbell() const { return is_intact() && client_->doorbell().answer(); }

  /// In a forked child, which must then neither use nor destroy this object.
  void leave_to_parent();

 private:
  std::unique_ptr<link::AdapterClient> client_;
  link::Attachment& shared_;
  SocketName doorbell_;
  link::JournalWriter journal_{shared_.journal};
  InjectedFaults faults_{shared_};
  PauseInquiry pauses_;
  std::vector<link::RingWriter> writers_;
  std::vector<link::RingReader> readers_;
  std::uint32_t writers_in_use_ = 0;
  link::Attention attention_ = link::Attention::kAway;
  bool daemon_has_work_ = false;
  bool keys_violated_ = false;
};

}  // namespace ibemu::provider
