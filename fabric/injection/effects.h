#pragma once

#include "fabric/injection/faults.h"
#include "fabric/mgmt/pma.h"

namespace ibemu::fabric {

/// What each kind of fault does to a fabric. Faults may overlap: each undoes only its own share.
class FaultEffects final : public Faults::Victim {
 public:
  /// The built-in subnet manager.
  class Manager {
   public:
    virtual ~Manager() = default;

    /// Nothing if the fabric has none.
    virtual std::optional<PortId> manager_port() const = 0;
    /// A manager that starts again knows nothing of its earlier self.
    virtual void run_manager(Instant now, bool running) = 0;
    /// Stands in for the traps that hardware would still be repeating.
    virtual void prompt_sweep(Instant now) = 0;
  };

  FaultEffects(DataPlane& plane, Pma& pma, Manager& manager, Hosts& hosts)
      : plane_(plane), pma_(pma), manager_(manager), hosts_(hosts) {}

  void vet(const FaultSpec& spec) override;
  void brace() override { hosts_.bypass_routes_ended(); }
  void impose(Instant now, Fault& fault, bool in_force) override;
  std::uint64_t data_packets_sent(PortId port) override {
    return plane_.port(port).counters.xmit_data_packets;
  }

 private:
  void disconnect(Instant now, Port& port, bool in_force);
  void degrade(Instant now, const FaultSpec& spec, bool in_force);
  void power_off(Instant now, Device& device, bool in_force);
  void stop_manager(Instant now, bool in_force);

  DataPlane& plane_;
  Pma& pma_;
  Manager& manager_;
  Hosts& hosts_;
  std::vector<const FaultSpec*> degradations_;
  unsigned manager_stops_ = 0;
};

}  // namespace ibemu::fabric
