#pragma once

#include <functional>
#include <list>

#include "fabric/base/timer.h"
#include "fabric/faults/fault.h"

namespace ibemu::fabric {

/// A fabric's faults: which there are, and when each begins and ends.
///
/// A refusal is a FaultError, and changes nothing. After any call, read Fabric::deadline() again.
class Faults {
 public:
  /// What faults act on. It may not call back.
  class Victim {
   public:
    virtual ~Victim() = default;

    /// Throws if the fault cannot be had.
    virtual void vet(const FaultSpec& spec) = 0;
    /// A fault is about to be listed, and may begin at any moment.
    virtual void brace() = 0;
    /// Puts the fault in force, or lifts it. A flap is lifted whenever its link is up.
    virtual void impose(Instant now, Fault& fault, bool in_force) = 0;
    virtual std::uint64_t data_packets_sent(PortId port) = 0;
  };

  /// How many faults on one node's verbs can wait or be in force.
  static constexpr std::size_t kMaxOnNode = 16;

  /// `site`, unless it is empty, goes into the names that are made up, to keep them unique.
  Faults(Victim& victim, Timers& timers, std::uint64_t seed, const std::string& site)
      : victim_(victim),
        timers_(timers),
        seed_(seed),
        infix_(site.empty() ? "-" : "-" + site + "-") {}

  /// Unless it has a trigger, the fault is in force when this returns.
  const Fault& add(Instant now, FaultSpec spec);
  void remove(Instant now, std::string_view name);
  void clear(Instant now);

  /// Lists a scenario's faults. Their triggers count from start_scenario().
  void load_scenario(const std::vector<FaultSpec>& specs);
  void start_scenario(Instant now);

  /// Oldest first. One that has ended stays, for its count, until it is removed or room runs out.
  std::vector<const Fault*> list() const;
  /// Of the faults that are in force and pass the test, the one that has fired most, or null.
  const Fault* find_in_force(const std::function<bool(const FaultSpec&)>& test) const;
  /// Whether any has yet to end.
  bool has_live() const;
  std::uint64_t seed() const { return seed_; }

  /// Adds what programs have counted of a fault on their verbs, if it is still listed.
  void count_firings(Fault::Id id, std::uint64_t count);

  /// Begins the faults whose packet count has been reached.
  void count_packets(Instant now) {
    if (!counting_.empty()) begin_counted(now);
  }

 private:
  struct Entry {
    Entry(Faults& owner, FaultSpec spec);

    Fault fault;
    bool armed = false;
    bool in_force = false;
    std::uint64_t begins_at_packet = 0;
    Timer change;  ///< Its beginning, and then each turn of a flap.
    Timer end;
  };
  using Entries = std::list<Entry>;

  Entry& enlist(FaultSpec spec, const std::vector<FaultSpec>& to_come = {});
  void check_room(const FaultSpec& spec) const;
  std::string unused_name(FaultKind kind, const std::vector<FaultSpec>& to_come);
  Entries::iterator find(std::string_view name);
  std::uint64_t packets_counted(const FaultSpec& spec);

  void arm(Instant now, Entry& entry);
  void begin_counted(Instant now);
  void begin(Instant now, Entry& entry);
  void turn(Instant now, Entry& entry);
  void end(Instant now, Entry& entry);

  Victim& victim_;
  Timers& timers_;
  std::uint64_t seed_;
  std::string infix_;
  Entries entries_;
  std::vector<Entry*> counting_;
  Fault::Id last_id_ = 0;
  std::array<unsigned, kFaultKinds.size()> last_name_{};
};

}  // namespace ibemu::fabric
