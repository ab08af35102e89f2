#pragma once

#include "fabric/fabric.h"
#include "switchd/attach/node_adapters.h"
#include "switchd/forwarding/fabric_listener.h"
#include "switchd/kernel/rdma_cm/service.h"
#include "switchd/kernel/sysfs/sysfs.h"

namespace ibemu::switchd {

/// Passes each change of an adapter port on to rdma_cm, to sysfs and to the processes.
///
/// It reads the fabric and writes files, so it is called between two turns of forwarding, on the
/// daemon's one thread.
class PortChanges {
 public:
  PortChanges(const fabric::Fabric& fabric, FabricListener& listener, rdma_cm::Service& rdma_cm,
              Sysfs& sysfs, NodeAdapters& adapters)
      : fabric_(fabric),
        listener_(listener),
        rdma_cm_(rdma_cm),
        sysfs_(sysfs),
        adapters_(adapters) {}

  void publish() {
    if (!listener_.has_changed_ports()) return;
    for (const PortId port : listener_.take_changed_ports()) {
      if (fabric_.is_local(port.device)) rdma_cm_.port_changed(port);
      // A program that hears of a change looks it up in sysfs, so that goes first.
      sysfs_.update(port);
      adapters_.publish(port, fabric_.attributes(port));
    }
  }

 private:
  const fabric::Fabric& fabric_;
  FabricListener& listener_;
  rdma_cm::Service& rdma_cm_;
  Sysfs& sysfs_;
  NodeAdapters& adapters_;
};

}  // namespace ibemu::switchd
