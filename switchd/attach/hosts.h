#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "fabric/diagnosis/causes.h"
#include "switchd/attach/adapter.h"
#include "switchd/attach/queue_checks.h"
#include "switchd/attach/verb_faults.h"
#include "switchd/base/warnings.h"
#include "switchd/bypass/bypasses.h"
#include "switchd/diagnosis/timeline.h"
#include "switchd/kernel/sysfs.h"

namespace ibemu::switchd {

/// Everything behind the fabric's adapter ports. An adapter costs nothing until it is used.
class Hosts final : public fabric::Hosts {
 public:
  /// Hears of all that goes wrong. It must only take notes.
  class Witness {
   public:
    virtual ~Witness() = default;

    virtual void on_drop(PortId where, DropReason reason, Bytes packet) = 0;
    virtual void on_entry(const Process& process, ipc::JournalEntry entry) = 0;
    /// After its last entry.
    virtual void on_departure(const Process& process) = 0;
  };

  /// Does not use `fabric` and `witness` yet, so those can be built afterwards.
  Hosts(EventLoop& loop, fabric::Fabric& fabric, Sysfs& sysfs, Warnings& warnings, Witness& witness,
        const BypassSettings& lanes);

  /// The attachment lasts until it has hung up and its rings are empty.
  std::shared_ptr<Process> attach(DeviceId device, Program program, Quotas::Claim claim);

  Adapter& adapter(DeviceId device);
  /// Nothing if the adapter has never been used.
  const Adapter* find(DeviceId device) const;

  Bypasses& lanes() { return lanes_; }
  QueueChecks& queue_checks() { return queue_checks_; }

  const fabric::LidOwners& lid_owners() const { return lid_owners_; }
  Adapter::Owner owner_of(Lid lid, Qpn qp) const;

  const Timeline& timeline() const { return timeline_; }

  /// Brings up to date how often the faults on verbs have fired.
  void count_firings();
  /// Whether processes should hand over the packets that they drop.
  void set_captured(bool captured);

  /// Moves a batch of each process's packets. Returns true if there were any.
  bool poll(Instant now);
  /// Tells the processes what the fabric has done since the last call.
  void notify(Instant now);

  /// Tries again, if it is time to, the sysfs files that could not be written. Returns when to call
  /// again.
  Deadline mend_sysfs(Instant now);

  /// Has notify() pass each change on to `watcher` too.
  void on_port_change(std::function<void(PortId)> watcher) { watcher_ = std::move(watcher); }

  /// As in Process.
  void announce_sleep();
  Deadline hand_over();
  void announce_waking();

  bool deliver(PortId port, const wire::RoutingHeaders& headers, Bytes packet) override;
  void port_changed(PortId port) override { changed_ports_.push_back(port); }
  void dropped(Instant /*now*/, PortId where, DropReason reason, Bytes packet) override {
    witness_.on_drop(where, reason, packet);
  }
  void node_fault_changed(const fabric::Fault& fault, bool in_force) override;
  void fault_turned(const fabric::Fault& fault, bool in_force) override {
    timeline_.add(fault, in_force);
  }
  void swept(const fabric::SweepReport& report) override { timeline_.add(report); }
  void bypass_routes_ended() override { lanes_.revoke_all(); }
  void counters_wanted() override { lanes_.settle(); }
  void warn(std::string_view message) override { warnings_.add(message); }

 private:
  /// A fault that is fatal to the processes of an adapter.
  struct Blow {
    DeviceId adapter;
    std::optional<fabric::Fault::Id> counts_for;
    std::string cause;
  };

  bool read_journal(Process& process);
  void cut_off(Instant now, Process& process);
  void strike(Instant now, Process& process, std::string cause);
  bool see_off_departed(Instant now);
  bool retire(Instant now, Process& process);
  void deal_blows(Instant now);
  void publish_changes();
  void update_sysfs(PortId port);

  EventLoop& loop_;
  fabric::Fabric& fabric_;
  Sysfs& sysfs_;
  Warnings& warnings_;
  Witness& witness_;
  fabric::LidOwners lid_owners_;
  Bypasses lanes_;
  QueueChecks queue_checks_{fabric_, lid_owners_,
                            [this](Lid lid, Qpn qp) { return owner_of(lid, qp).process; }};
  VerbFaults verb_faults_;
  Timeline timeline_;
  std::vector<Blow> blows_;
  bool is_captured_ = false;
  std::vector<std::unique_ptr<Adapter>> adapters_;  ///< By device.
  std::vector<std::shared_ptr<Process>> processes_;
  std::vector<PortId> changed_ports_;
  std::set<PortId> stale_in_sysfs_;
  Instant next_mending_;
  std::function<void(PortId)> watcher_;
  std::size_t first_to_poll_ = 0;
  int cpu_ = 0;
};

}  // namespace ibemu::switchd
