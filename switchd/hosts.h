#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "switchd/adapter.h"
#include "switchd/sysfs.h"
#include "switchd/warnings.h"

namespace ibemu::switchd {

/// Everything behind the fabric's adapter ports. An adapter costs nothing until it is used.
class Hosts final : public fabric::Hosts {
 public:
  /// Does not use `fabric` yet, so that can be built afterwards.
  Hosts(EventLoop& loop, fabric::Fabric& fabric, Sysfs& sysfs, Warnings& warnings)
      : loop_(loop), fabric_(fabric), sysfs_(sysfs), warnings_(warnings) {}

  /// The attachment lasts until it has hung up and its rings are empty.
  std::shared_ptr<Process> attach(fabric::DeviceId device, pid_t pid);

  Adapter& adapter(fabric::DeviceId device);
  /// Nothing if the adapter has never been used.
  const Adapter* find(fabric::DeviceId device) const;

  /// Moves a batch of each process's packets. Returns true if there were any.
  bool poll(Instant now);
  /// Tells the processes what the fabric has done since the last call.
  void notify(Instant now);

  /// Has notify() pass each change on to `watcher` too.
  void on_port_change(std::function<void(fabric::PortId)> watcher) {
    watcher_ = std::move(watcher);
  }

  /// As in Process.
  void announce_sleep();
  Deadline hand_over();
  void announce_waking();

  bool deliver(fabric::PortId port, const wire::RoutingHeaders& headers, Bytes packet) override;
  void port_changed(fabric::PortId port) override { changed_ports_.push_back(port); }
  void warn(std::string_view message) override { warnings_.add(message); }

 private:
  bool retire(Instant now, Process& process);
  void publish_changes();

  EventLoop& loop_;
  fabric::Fabric& fabric_;
  Sysfs& sysfs_;
  Warnings& warnings_;
  std::vector<std::unique_ptr<Adapter>> adapters_;  ///< By device.
  std::vector<std::shared_ptr<Process>> processes_;
  std::vector<fabric::PortId> changed_ports_;
  std::function<void(fabric::PortId)> watcher_;
  std::size_t first_to_poll_ = 0;
};

}  // namespace ibemu::switchd
