#include "switchd/attach/hosts.h"

#include <fmt/core.h>
#include <sched.h>

namespace ibemu::switchd {

Hosts::Hosts(EventLoop& loop, fabric::Fabric& fabric, Sysfs& sysfs, Warnings& warnings,
             Witness& witness, const BypassSettings& lanes)
    : loop_(loop),
      fabric_(fabric),
      sysfs_(sysfs),
      warnings_(warnings),
      witness_(witness),
      lanes_(fabric, warnings, lanes,
             [this](DeviceId device, Qpn qp) { return adapter(device).owner_of(qp).process; }) {}

std::shared_ptr<Process> Hosts::attach(DeviceId device, Program program, Quotas::Claim claim) {
  Adapter& target = adapter(device);
  if (target.processes().empty()) {
    for (std::uint8_t port = 1; port <= usable_ports(fabric_.topology().devices[device]); ++port) {
      target.publish(port, fabric_.attributes({device, port}));
    }
  }
  auto process = std::make_shared<Process>(loop_, fabric_, lanes_, device, std::move(program),
                                           std::move(claim));
  target.add(*process);
  verb_faults_.publish(*process);
  process->shared().is_captured = is_captured_ ? 1 : 0;
  process->shared().daemon_cpu = cpu_;
  return processes_.emplace_back(std::move(process));
}

Adapter& Hosts::adapter(DeviceId device) {
  if (device >= adapters_.size()) adapters_.resize(device + 1);
  std::unique_ptr<Adapter>& entry = adapters_[device];
  if (entry) return *entry;
  entry =
      std::make_unique<Adapter>(fabric_.topology().devices[device].port_count,
                                [this, device](std::uint8_t port, DropReason reason, Bytes packet) {
                                  witness_.on_drop({device, port}, reason, packet);
                                });
  return *entry;
}

const Adapter* Hosts::find(DeviceId device) const {
  return device < adapters_.size() ? adapters_[device].get() : nullptr;
}

Adapter::Owner Hosts::owner_of(Lid lid, Qpn qp) const {
  const std::optional<PortId> port = lid_owners_.find(lid);
  const Adapter* found = port ? find(port->device) : nullptr;
  return found != nullptr ? found->owner_of(qp) : Adapter::Owner{};
}

void Hosts::set_captured(bool captured) {
  is_captured_ = captured;
  for (const auto& process : processes_) process->shared().is_captured = captured ? 1 : 0;
}

// Faults.

void Hosts::node_fault_changed(const fabric::Fault& fault, bool in_force) {
  const fabric::FaultSpec& spec = fault.spec;
  const std::string name = "fault '" + spec.name + "'";
  for (const DeviceId device : spec.devices) {
    if (spec.kind == fabric::FaultKind::kPowerOff) {
      if (in_force)
        blows_.push_back({device, std::nullopt, "the node was powered off (" + name + ")"});
    } else if (spec.kind == fabric::FaultKind::kDeviceFatal) {
      if (in_force) blows_.push_back({device, fault.id, name + " made the adapter fail"});
    } else {
      const Adapter* used = find(device);
      verb_faults_.change(device, used != nullptr ? used->processes() : VerbFaults::Processes{},
                          fault, in_force);
    }
  }
}

void Hosts::deal_blows(Instant now) {
  for (const Blow& blow : std::exchange(blows_, {})) {
    for (const auto& process : processes_) {
      if (process->adapter() != blow.adapter || process->is_out_of_service()) continue;
      if (blow.counts_for) verb_faults_.count_firing(*blow.counts_for);
      strike(now, *process, blow.cause);
    }
  }
}

/// Makes the adapter fail for this process alone.
void Hosts::strike(Instant now, Process& process, std::string cause) {
  process.program()->fatal = std::move(cause);
  verb_faults_.publish(process);
  retire(now, process);
}

void Hosts::cut_off(Instant now, Process& process) {
  const std::string offence{process.offence()};
  warn(fmt::format("a process on {} ({}) has been cut off, since {}",
                   fabric_.topology().devices[process.adapter()].name, name_of(*process.program()),
                   offence));
  strike(now, process, "the daemon has cut the process off, since " + offence);
  lanes_.forget(process);
  // The process says the same in its journal, which is no longer read.
  witness_.on_entry(
      process,
      {{.kind = Incident::Kind::kEvent}, "IBV_EVENT_DEVICE_FATAL", process.program()->fatal});
}

void Hosts::count_firings() {
  for (const auto& process : processes_) verb_faults_.collect_firings(*process);
  verb_faults_.pass_firings_to(fabric_.faults());
}

// Packets and news.

bool Hosts::deliver(PortId port, const wire::RoutingHeaders& headers, Bytes packet) {
  return adapter(port.device).deliver(port.number, headers, packet);
}

bool Hosts::poll(Instant now) {
  bool moved = false;
  bool any_hung_up = false;
  if (const int cpu = sched_getcpu(); std::exchange(cpu_, cpu) != cpu) {
    for (const auto& process : processes_) process->shared().daemon_cpu = cpu;
  }
  const std::size_t count = processes_.size();
  std::size_t next_first = first_to_poll_;
  for (std::size_t turn = 0; turn < count; ++turn) {
    const std::size_t index = (first_to_poll_ + turn) % count;
    // Processes on one port compete for its credit, so whoever was served first goes last next.
    if (processes_[index]->poll(now) && !std::exchange(moved, true)) next_first = index + 1;
    any_hung_up |= processes_[index]->has_hung_up();
  }
  first_to_poll_ = next_first;
  for (const auto& process : processes_) {
    moved |= read_journal(*process);
    if (!process->offence().empty() && !process->is_out_of_service()) cut_off(now, *process);
  }
  if (any_hung_up) moved |= see_off_departed(now);
  return queue_checks_.advance(now) || moved;
}

/// Returns true if any has only just left.
bool Hosts::see_off_departed(Instant now) {
  bool has_news = false;
  for (const auto& process : processes_) {
    if (!process->has_hung_up()) continue;
    has_news |= retire(now, *process);
    if (!std::exchange(process->has_departed, true)) {
      verb_faults_.collect_firings(*process);
      witness_.on_departure(*process);
    }
  }
  std::erase_if(processes_, [&](const auto& process) {
    if (!process->has_hung_up() || process->has_packets_to_send()) return false;
    // What it wrote into its lanes must arrive before the acknowledgements that it owed.
    lanes_.forget(*process);
    return process->send_owed_acks(now);
  });
  return has_news;
}

bool Hosts::read_journal(Process& process) {
  return !process.has_departed && process.read_journal([&](ipc::JournalEntry entry) {
    if (entry.kind == Incident::Kind::kQueueCheck) return queue_checks_.begin(process, entry.ends);
    witness_.on_entry(process, std::move(entry));
  });
}

/// Returns false if that has been done already.
bool Hosts::retire(Instant now, Process& process) {
  Adapter& owner = adapter(process.adapter());
  if (std::ranges::count(owner.processes(), &process) == 0) return false;
  owner.remove(process);
  queue_checks_.forget(process);
  lanes_.revoke_those_to(process);
  process.release_fabric(now);
  return true;
}

void Hosts::notify(Instant now) {
  // A node that loses power sees its ports go down first.
  if (!changed_ports_.empty()) publish_changes();
  if (!blows_.empty()) deal_blows(now);
  for (const auto& process : processes_) process->notify(now);
}

void Hosts::publish_changes() {
  for (const PortId port : changed_ports_) {
    if (watcher_) watcher_(port);
    lid_owners_.note(port, fabric_.attributes(port));
    if (port.number > ipc::kMaxPorts) continue;
    // A program that hears of a change looks it up in sysfs, so that goes first.
    update_sysfs(port);
    if (find(port.device) == nullptr) continue;
    adapter(port.device).publish(port.number, fabric_.attributes(port));
  }
  changed_ports_.clear();
}

void Hosts::update_sysfs(PortId port) try {
  sysfs_.update(port);
} catch (const std::system_error& failure) {
  warn(std::string("a node's sysfs files are out of date: ") + failure.what());
  // A disk may have room again, but files that have been deleted do not come back.
  if (failure.code() != std::errc::no_such_file_or_directory) stale_in_sysfs_.insert(port);
}

Deadline Hosts::mend_sysfs(Instant now) {
  constexpr Duration kInterval = std::chrono::milliseconds{250};
  if (!stale_in_sysfs_.empty() && now >= next_mending_) {
    next_mending_ = now + kInterval;
    for (const PortId port : std::exchange(stale_in_sysfs_, {})) update_sysfs(port);
  }
  return stale_in_sysfs_.empty() ? Deadline{} : next_mending_;
}

void Hosts::announce_sleep() {
  for (const auto& process : processes_) process->announce_sleep();
}

Deadline Hosts::hand_over() {
  Deadline deadline = queue_checks_.deadline();
  for (const auto& process : processes_) deadline = earliest(deadline, process->hand_over());
  return deadline;
}

void Hosts::announce_waking() {
  for (const auto& process : processes_) process->announce_waking();
}

}  // namespace ibemu::switchd
