#pragma once

#include <optional>
#include <string>

#include "ipc/control/messages/faults.h"
#include "switchd/attach/adapter_faults.h"
#include "switchd/bypass/bypasses.h"
#include "switchd/control/shares.h"
#include "switchd/forwarding/forwarder.h"

namespace ibemu::switchd::commands {

/// A site's share of fault_add. Only the site that has the target adds the fault.
struct FaultAddShare {
  std::optional<ipc::FaultStatus> fault;  ///< This is set if the site has added it.
  std::string targets_site;               ///< This is set otherwise.

  static void fields(auto& self, auto& field) {
    field("fault", self.fault);
    field("targets_site", self.targets_site);
  }
};

/// The commands that add, list and remove faults. Each runs turns of forwarding, so that what was
/// sent before a request is not touched by it, and the request has taken effect when it is
/// answered. They run between two turns of forwarding, on the daemon's one thread, and never block.
class FaultCommands {
 public:
  FaultCommands(fabric::Fabric& fabric, const NodeAdapters& adapters, AdapterFaults& adapter_faults,
                Bypasses& bypasses, Forwarder& forwarder)
      : fabric_(fabric),
        adapters_(adapters),
        adapter_faults_(adapter_faults),
        bypasses_(bypasses),
        forwarder_(forwarder) {}

  FaultAddShare add(const ipc::FaultAddRequest& request);
  static ipc::FaultAddReply merge_add(const Shares<FaultAddShare>& shares);
  ipc::FaultListReply list();
  ipc::EmptyReply remove(const ipc::FaultRemoveRequest& request);
  static ipc::EmptyReply merge_remove(const ipc::FaultRemoveRequest& request,
                                      const Shares<ipc::EmptyReply>& shares);
  ipc::FaultClearReply clear();

 private:
  /// Returns the fabric's faults, with their counts up to date.
  fabric::Faults& counted_faults();
  void check_qp(const fabric::FaultSpec& spec) const;

  fabric::Fabric& fabric_;
  const NodeAdapters& adapters_;
  AdapterFaults& adapter_faults_;
  Bypasses& bypasses_;
  Forwarder& forwarder_;
};

}  // namespace ibemu::switchd::commands
