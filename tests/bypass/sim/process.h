#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "ipc/bypass/bypass.h"
#include "ipc/bypass/reader.h"
#include "ipc/bypass/writer.h"
#include "tests/bypass/sim/world.h"

namespace ibemu::bypass_sim {

/// Drives writers and readers as provider/bypass does, and checks each packet that arrives.
class Process final : public ipc::NoticeSender {
 public:
  struct Offer {
    ipc::BypassOffer offer;
    std::shared_ptr<Memory> memory;
  };

  Process(World& world, std::size_t index);
  Process(const Process&) = delete;

  bool send(const ipc::BypassNotice& notice) override;

  /// Does one piece of work, chosen at random. Returns false if there is none that it can do.
  bool step();
  void die();

  bool is_alive() const { return is_alive_; }
  /// Returns when a writer that waits for a reader will give up.
  Deadline deadline() const;
  ipc::BypassWriter::State writer_state(std::uint32_t flow) const;
  void count_states(StateCounts& counts) const;
  /// Checks what must hold when nobody has anything left to do.
  void check_at_rest(bool has_daemon) const;

  Queues to_daemon;
  Queues from_daemon;
  std::deque<Offer> offers;

 private:
  struct Sender {
    ipc::BypassWriter writer;
    std::shared_ptr<Memory> memory;
    bool waits_for_reader = false;
  };
  struct Receiver {
    ipc::BypassReader reader;
    std::shared_ptr<Memory> memory;
  };
  /// A packet whose path is chosen, and which is not yet published.
  struct Unfinished {
    std::uint32_t flow;
    ipc::BypassWriter::Path path;
  };

  bool do_job(std::size_t job);
  bool send_packets();
  bool send_burst(std::uint32_t flow);
  bool begin_packet(std::uint32_t flow);
  void finish_packet();
  bool send_owed_notices();
  bool read_from_daemon(std::size_t channel);
  bool take_notice(const ipc::BypassNotice& notice);
  void take_offers();
  void take_revocation(const ipc::BypassNotice& notice);
  bool read_bypasses();
  void note_arrival(const Packet& packet);

  World& world_;
  std::size_t index_;
  bool is_alive_ = true;
  std::map<std::uint32_t, Sender> senders_;
  std::map<ipc::BypassId, Receiver> receivers_;
  std::array<Instant, kChannels> input_paused_until_{};
  std::optional<Unfinished> unfinished_;
};

}  // namespace ibemu::bypass_sim
