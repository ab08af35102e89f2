#pragma once

#include <array>
#include <cstdint>

#include "ipc/attachment/attachment.h"
#include "provider/engine/events/event_channels.h"
#include "transport/adapter.h"

namespace ibemu::provider {

/// Follows the status that the daemon publishes for each port. It passes a change on to the
/// adapter, and tells the program of it with asynchronous events.
///
/// The caller holds the data-path lock, and is not inside a call of the adapter's.
class PortMonitor {
 public:
  PortMonitor(transport::Adapter& adapter, EventChannels& channels)
      : adapter_(adapter), channels_(channels) {}

  /// Costs one load for each port if nothing has changed.
  void refresh(const ipc::Attachment& shared) {
    for (std::uint8_t index = 0; index < adapter_.port_count(); ++index) {
      if (shared.ports[index].version() != versions_[index]) reload(shared, index);
    }
  }
  /// Makes the next refresh() read every port, since a new attachment counts its versions afresh.
  void forget_versions() { versions_ = {}; }

 private:
  void reload(const ipc::Attachment& shared, std::uint8_t index);

  transport::Adapter& adapter_;
  EventChannels& channels_;
  std::array<ipc::PortStatus, ipc::kMaxPorts> ports_{};
  std::array<std::uint32_t, ipc::kMaxPorts> versions_{};
};

}  // namespace ibemu::provider
