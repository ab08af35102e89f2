#pragma once

#include <set>

#include "fabric/base/readings.h"
#include "fabric/mgmt/sm/port_setup.h"

namespace ibemu::fabric::sm {

/// Who is in each multicast group, which is all that its routes depend on.
struct MulticastMember {
  Guid port;
  bool receives = true;
};

/// The work of a subnet manager: discovers the subnet and, if allowed, configures it.
/// It does one thing at a time, and what is asked of it meanwhile comes next.
class Sweeper {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;

    /// Discovery is over. Returns whether this manager is the one to configure what was found.
    virtual bool may_configure(Instant now, const Subnet& found) = 0;
    /// subnet() is a new one.
    virtual void subnet_changed(Instant now) = 0;
    virtual void swept(const SweepReport& report) = 0;
    virtual void warn(const std::string& message) = 0;
  };

  Sweeper(MadLayer& mads, PortId port, const SubnetManagerSpec& spec, Owner& owner);

  /// Sweeps at `when`, or sooner if that has been asked for.
  void request_sweep(Instant when);
  /// Routes a multicast LID to these members, and calls `done` once the switches know.
  void route_multicast(Instant now, Lid lid, std::vector<MulticastMember> members,
                       Timer::Action done);
  /// Stops all work and forgets the subnet, which another manager is about to change.
  void resign();

  /// As last configured. Null if there is none.
  const Subnet* subnet() const { return subnet_.get(); }
  std::uint32_t smps_sent() const { return smps_.sent(); }

 private:
  struct Progress {
    std::uint32_t smps_before = 0;
    SweepReport report;
  };

  void start_work(Instant now);
  void sweep();
  void ask_managers();
  void configure();
  void write_routes();
  void commit();
  void look_again_at_dead_ports();
  void write_multicast();
  void finish();
  void end_sweep(SweepReport::Outcome outcome);
  void on_failure(Instant now);
  void report(std::string& last, const std::string& warning);
  const Subnet* reliable_subnet() const { return is_reliable_ ? subnet_.get() : nullptr; }

  const SubnetManagerSpec& spec_;
  routing::Options routing_;
  Owner& owner_;
  SmpQueue smps_;
  SmpQueue questions_;  ///< To other managers, which are programs and so slower than hardware.
  PortSetup ports_;
  Timer timer_;

  Deadline next_sweep_;
  std::optional<Progress> progress_;  ///< Of the sweep under way.
  std::unique_ptr<Subnet> found_;     ///< By the sweep under way.
  std::unique_ptr<Subnet> subnet_;
  bool is_reliable_ = false;  ///< Whether the hardware holds just what `subnet_` says.
  bool has_failed_ = false;
  unsigned failed_sweeps_ = 0;

  std::map<Lid, std::vector<MulticastMember>> groups_;
  std::set<Lid> changed_groups_;
  std::vector<Timer::Action> awaiting_multicast_;

  // A warning is repeated only after a sweep that had no cause for it.
  std::string reach_warning_;
  std::string lid_warning_;
  std::string engine_warning_;
  std::string loop_warning_;
};

}  // namespace ibemu::fabric::sm
