#pragma once

#include <map>

#include "fabric/injection/faults.h"
#include "switchd/attach/process.h"

namespace ibemu::switchd {

/// The faults on the verbs of each adapter: keeps the lists that its processes read, and gathers
/// their counts of how often each has fired.
class VerbFaults {
 public:
  using Processes = std::span<Process* const>;

  void change(DeviceId adapter, Processes processes, const fabric::Fault& fault, bool in_force);
  /// Gives a process its adapter's list.
  void publish(Process& process) const;

  void collect_firings(Process& process);
  void count_firing(fabric::Fault::Id id) { ++firings_[id]; }
  /// Adds what has been collected to the faults' own counts.
  void pass_firings_to(fabric::Faults& faults);

 private:
  std::map<DeviceId, ipc::NodeFaults> lists_;
  std::map<fabric::Fault::Id, std::uint64_t> firings_;
};

}  // namespace ibemu::switchd
