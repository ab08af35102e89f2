#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "ipc/bypass/broker.h"
#include "tests/bypass/sim/process.h"
#include "tests/bypass/sim/world.h"

namespace ibemu::bypass_sim {

/// Drives the broker as switchd does, over a fabric that is one queue for each flow.
class Daemon {
 public:
  /// `interleave` is called before each message that the broker sends. It may let the processes
  /// run, and kill anybody.
  Daemon(World& world, std::span<Process, kProcesses> processes, std::function<void()> interleave);
  Daemon(const Daemon&) = delete;

  // Each of these does one piece of work, and returns false if there is none that it can do.
  bool step();
  bool step_fabric();

  void revoke_all();
  /// Collects the counts, and checks what the broker says of the open bypasses.
  void inspect();
  /// From the daemon's next step on, nothing more is read from this process.
  void cut_off(std::size_t process) { is_cut_off_[process] = true; }
  void die() { is_alive_ = false; }

  bool is_alive() const { return is_alive_; }
  bool is_trunk_disconnected(std::size_t process) const { return is_cut_off_[process]; }
  /// Adds the broker's states to `counts`.
  void count_states(StateCounts& counts) const;
  /// Checks what must hold when nobody has anything left to do.
  void check_at_rest();

 private:
  class Bypass;
  enum class Presence : std::uint8_t { kAttached, kRemovedAsReader, kRemoved };
  struct InFabric {
    Packet packet;
    std::uint64_t serial;
  };

  bool read_ring(std::size_t process, std::size_t channel);
  bool take_notice(std::size_t process, const ipc::BypassNotice& notice);
  void handle_wanted(std::uint32_t flow);
  bool see_off(std::size_t process);
  ipc::BypassBroker::ProcessKey key_of(std::size_t process) const { return &processes_[process]; }

  World& world_;
  std::span<Process, kProcesses> processes_;
  std::function<void()> interleave_;
  bool is_alive_ = true;
  std::array<Presence, kProcesses> presence_{};
  std::array<bool, kProcesses> is_cut_off_{};
  std::vector<std::deque<InFabric>> fabric_;
  std::uint64_t next_serial_ = 0;
  std::vector<Memory*> memory_of_flow_;  ///< An element is null while the broker has no bypass.
  ipc::BypassBroker broker_;
};

}  // namespace ibemu::bypass_sim
