#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "fabric/fabric.h"
#include "ipc/bypass/broker.h"
#include "ipc/bypass/bypass.h"
#include "switchd/attach/node_adapters.h"
#include "switchd/attach/process.h"
#include "switchd/base/warnings.h"
#include "wire/flow.h"
#include "wire/time.h"

namespace ibemu::switchd {

struct BypassSettings {
  bool enabled = true;
  std::uint64_t memory_cap = std::uint64_t{512} << 20;  ///< The limit for all bypasses, in bytes.
};

/// Runs ipc::BypassBroker in the daemon: it decides which flows may have a bypass, and connects the
/// broker to the fabric, to the processes and to shared memory.
///
/// It runs on the daemon's one thread. It asks the fabric for routes and adds to its counters, but
/// never makes it forward a packet, so the fabric may call revoke_all() and collect_counts() at any
/// point.
class Bypasses final : public Process::BypassService {
 public:
  Bypasses(fabric::Fabric& fabric, const NodeAdapters& adapters, Warnings& warnings,
           const BypassSettings& settings)
      : fabric_(fabric), adapters_(adapters), warnings_(warnings), settings_(settings) {}

  bool take_notice(Instant now, Process& sender, const ipc::BypassNotice& notice) override;
  bool has_unread_before(const Process& reader, Instant time) const override {
    return broker_.has_unread_before(&reader, time);
  }
  bool has_read_until(const Process& reader, Instant time) const override {
    return broker_.has_read_until(&reader, time);
  }

  /// No packet that is begun after this returns takes any of the present bypasses.
  void revoke_all() { broker_.revoke_all(); }
  /// Revokes the bypasses to a process that has gone out of service.
  void revoke_those_to(const Process& reader) { broker_.remove_reader(&reader); }
  /// Ends the bypasses from a process whose rings the daemon will read no more. A process may be
  /// destroyed only after revoke_those_to() and then this.
  void forget(const Process& process) { broker_.remove_writer(&process); }

  /// Adds the packets that have taken a bypass since the last call to the fabric's counters.
  void collect_counts() { broker_.collect_counts(); }

  struct Summary {
    std::string obstacle;  ///< Says why no flow can get a bypass. It is empty if flows can.
    std::size_t in_use = 0;
    std::uint64_t memory = 0;
    std::uint64_t memory_cap = 0;
    std::uint64_t entered = 0;  ///< Counts the bypasses that have opened since the daemon began.
    std::uint64_t packets = 0;  ///< Counts their packets, up to the last collect_counts().
  };
  Summary summary();
  bool empty() const { return broker_.size() == 0; }

 private:
  void handle_wanted(Instant now, Process& writer, const Flow& flow);

  fabric::Fabric& fabric_;
  const NodeAdapters& adapters_;
  Warnings& warnings_;
  BypassSettings settings_;
  ipc::BypassBroker broker_{settings_.memory_cap};
};

}  // namespace ibemu::switchd
