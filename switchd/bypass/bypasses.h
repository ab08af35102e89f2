#pragma once

#include <functional>
#include <map>

#include "switchd/attach/process.h"
#include "switchd/base/warnings.h"

namespace ibemu::switchd {

struct BypassSettings {
  bool enabled = true;
  std::uint64_t memory_cap = std::uint64_t{512} << 20;
};

/// The daemon's side of ipc/bypass/bypass.h: it grants lanes, counts their packets and takes them
/// back.
class Bypasses final : public Process::LaneOffice {
 public:
  /// Each lane costs its two processes a mapping, and each neighbour a descriptor.
  static constexpr std::size_t kMaxPerProcess = 128;

  using OwnerOf = std::function<Process*(DeviceId adapter, Qpn qp)>;

  /// Does not use `fabric` yet.
  Bypasses(fabric::Fabric& fabric, Warnings& warnings, const BypassSettings& settings,
           OwnerOf owner_of)
      : fabric_(fabric), warnings_(warnings), settings_(settings), owner_of_(std::move(owner_of)) {}

  bool take_notice(Instant now, Process& sender, const ipc::BypassNotice& notice) override;
  bool has_unread_before(const Process& reader, Instant time) const override;
  bool has_read_until(const Process& reader, Instant time) const override;

  /// No packet that is begun after these return takes one of the lanes.
  void revoke_all();
  void revoke_those_to(const Process& reader);
  /// Ends the lanes from a process that the daemon will hear no more of.
  void forget(const Process& process);

  /// Brings the fabric's counters up to date.
  void settle();

  struct Summary {
    std::string obstacle;  ///< Empty if lanes are on.
    std::size_t in_use = 0;
    std::uint64_t memory = 0;
    std::uint64_t memory_cap = 0;
    std::uint64_t entered = 0;  ///< These two are totals.
    std::uint64_t packets = 0;
  };
  Summary summary();
  bool empty() const { return grants_.empty(); }

 private:
  struct Grant {
    ipc::BypassRing& shared() const { return memory.as<ipc::BypassRing>(); }

    ipc::BypassId id;
    Process* writer;
    Process* reader;  ///< Null once it is out of service.
    fabric::BypassRoute shortcut;
    os::Mapping memory;
    fabric::Tally counted;
    std::uint64_t packets_at_review = UINT64_MAX;
    /// From when its writer says that it has entered.
    std::optional<fabric::Serial> entered_at;
    bool is_open = false;
    bool is_revoked = false;
  };
  using Key = std::pair<const Process*, Flow>;
  using Grants = std::map<Key, Grant>;

  void consider(Instant now, Process& writer, const Flow& flow);
  bool has_room(Instant now, const Process& writer, const Process& reader);
  void revoke_idle(Instant now);
  void grant(Process& writer, Process& reader, fabric::BypassRoute shortcut);
  bool open(Grant& grant);
  void condemn(const Process& reader, ipc::BypassId lane);
  static void revoke(Grant& grant);
  Grants::iterator end(Grants::iterator entry);
  void settle(Grant& grant);
  static void tell_writer(const Grant& grant, ipc::BypassNotice::Kind kind);
  static void tell_reader(const Grant& grant, ipc::BypassNotice::Kind kind);

  fabric::Fabric& fabric_;
  Warnings& warnings_;
  BypassSettings settings_;
  OwnerOf owner_of_;
  Grants grants_;
  std::map<const Process*, std::size_t> ends_held_;
  std::uint32_t last_id_ = 0;
  bool all_are_revoked_ = true;  ///< Spares a sweep from going through them for every SMP.
  Instant next_review_;
  std::uint64_t entered_ = 0;
  std::uint64_t packets_ = 0;
};

}  // namespace ibemu::switchd
