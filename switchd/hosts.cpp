#include "switchd/hosts.h"

namespace ibemu::switchd {

std::shared_ptr<Process> Hosts::attach(fabric::DeviceId device, pid_t pid) {
  Adapter& target = adapter(device);
  if (target.processes().empty()) {
    for (std::uint8_t port = 1; port <= usable_ports(fabric_.topology().devices[device]); ++port) {
      target.publish(port, fabric_.attributes({device, port}));
    }
  }
  auto process = std::make_shared<Process>(loop_, fabric_, device, pid);
  target.add(*process);
  return processes_.emplace_back(std::move(process));
}

Adapter& Hosts::adapter(fabric::DeviceId device) {
  if (device >= adapters_.size()) adapters_.resize(device + 1);
  std::unique_ptr<Adapter>& entry = adapters_[device];
  if (!entry) entry = std::make_unique<Adapter>(fabric_.topology().devices[device].port_count);
  return *entry;
}

const Adapter* Hosts::find(fabric::DeviceId device) const {
  return device < adapters_.size() ? adapters_[device].get() : nullptr;
}

bool Hosts::deliver(fabric::PortId port, const wire::RoutingHeaders& headers, Bytes packet) {
  return adapter(port.device).deliver(port.number, headers, packet);
}

bool Hosts::poll(Instant now) {
  bool moved = false;
  bool any_hung_up = false;
  const std::size_t count = processes_.size();
  std::size_t next_first = first_to_poll_;
  for (std::size_t turn = 0; turn < count; ++turn) {
    const std::size_t index = (first_to_poll_ + turn) % count;
    // Processes on one port compete for its credit, so whoever was served first goes last next.
    if (processes_[index]->poll(now) && !std::exchange(moved, true)) next_first = index + 1;
    any_hung_up |= processes_[index]->has_hung_up();
  }
  first_to_poll_ = next_first;
  if (!any_hung_up) return moved;

  for (const auto& process : processes_) moved |= process->has_hung_up() && retire(now, *process);
  std::erase_if(processes_, [](const auto& process) {
    return process->has_hung_up() && !process->has_packets_to_send();
  });
  return moved;
}

/// Returns false if that has been done already.
bool Hosts::retire(Instant now, Process& process) {
  Adapter& owner = adapter(process.adapter());
  if (std::ranges::count(owner.processes(), &process) == 0) return false;
  owner.remove(process);
  process.release_fabric(now);
  return true;
}

void Hosts::notify(Instant now) {
  if (!changed_ports_.empty()) publish_changes();
  for (const auto& process : processes_) process->notify(now);
}

void Hosts::publish_changes() {
  for (const fabric::PortId port : changed_ports_) {
    if (watcher_) watcher_(port);
    if (port.number > link::kMaxPorts) continue;
    // A program that hears of a change looks it up in sysfs, so that goes first.
    try {
      sysfs_.update(port);
    } catch (const std::system_error& failure) {
      warn(std::string("a node's sysfs files are out of date: ") + failure.what());
    }
    if (find(port.device) == nullptr) continue;
    adapter(port.device).publish(port.number, fabric_.attributes(port));
  }
  changed_ports_.clear();
}

void Hosts::announce_sleep() {
  for (const auto& process : processes_) process->announce_sleep();
}

Deadline Hosts::hand_over() {
  Deadline deadline;
  for (const auto& process : processes_) deadline = earliest(deadline, process->hand_over());
  return deadline;
}

void Hosts::announce_waking() {
  for (const auto& process : processes_) process->announce_waking();
}

}  // namespace ibemu::switchd
