#include "switchd/diagnosis/live_views.h"

#include "switchd/attach/process.h"

namespace ibemu::switchd::diagnosis {

NodeAdapter::Owner LiveProcesses::owner_of(DeviceId adapter, Qpn qp) const {
  const NodeAdapter* found = adapters_.find(adapter);
  return found != nullptr ? found->owner_of(qp) : NodeAdapter::Owner{};
}

bool LiveProcesses::is_adapter_in_use(DeviceId device) const {
  return adapters_.find(device) != nullptr;
}

std::shared_ptr<const Program> LiveProcesses::program_with(DeviceId adapter, Qpn qp) const {
  return owner_of(adapter, qp).program;
}

bool LiveProcesses::is_busy(Instant now, DeviceId adapter, Qpn qp) const {
  const Process* process = owner_of(adapter, qp).process;
  return process != nullptr && (process->is_active(now) || process->is_idle_despite_work(now));
}

bool LiveProcesses::is_stopped(Instant now, DeviceId adapter, Qpn qp) const {
  const Process* process = owner_of(adapter, qp).process;
  return process != nullptr && process->is_stopped(now);
}

}  // namespace ibemu::switchd::diagnosis
