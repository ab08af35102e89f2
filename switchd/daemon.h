#pragma once

#include "fabric/faults/scenario.h"
#include "switchd/control/control_server.h"
#include "switchd/control/rank_census.h"
#include "switchd/control/socket_file.h"
#include "switchd/forwarding/forwarder.h"
#include "switchd/kernel/device_files.h"

namespace ibemu::switchd {

struct Settings {
  std::string topology = "star:8";  ///< As the user wrote it.
  bool subnet_manager = true;
  BypassSettings lanes;
  bool transient = false;  ///< The fabric ends with its last user.
  std::optional<std::uint64_t> seed;
  std::string failures_file;
  std::vector<uid_t> guests;  ///< The other users who may use the fabric.
};

/// What the daemon's files have given.
struct Provisions {
  Topology topology;
  std::optional<std::size_t> site;  ///< If the daemon runs only that one.
  fabric::Scenario scenario;
  os::FileDescriptor capture;  ///< May be no descriptor.
};

/// A fabric and its users, on one thread. It polls while packets move, and otherwise sleeps.
class Daemon {
 public:
  /// The caller holds the directory's lock.
  Daemon(ipc::FabricDirectory directory, Settings settings, Provisions provisions);
  ~Daemon();

  /// Returns after stop(), SIGINT or SIGTERM, when a transient fabric has no user left, or when
  /// the control socket's file has gone.
  void run();
  void stop() { stopping_ = true; }
  /// Stops even if the reader of a capture stands still.
  void shut_down() {
    stop();
    captures_.stop_waiting_soon();
  }

  Forwarder& forwarder() { return forwarder_; }
  /// Whether the fabric would end if it had `clients` fewer clients.
  bool would_end_without(std::size_t clients) const;

  const Settings& settings() const { return settings_; }
  const ipc::FabricDirectory& directory() const { return directory_; }
  fabric::Fabric& fabric() { return fabric_; }
  NodeAdapters& adapters() { return adapters_; }
  AdapterFaults& adapter_faults() { return adapter_faults_; }
  Bypasses& bypasses() { return bypasses_; }
  Processes& processes() { return processes_; }
  const Timeline& timeline() { return timeline_; }
  /// Null if the daemon runs the whole fabric.
  sites::Site* site() const { return site_.get(); }
  Captures& captures() { return captures_; }
  const diagnosis::History& history() const { return history_; }
  diagnosis::Watchers& watchers() { return watchers_; }
  RankCensus& rank_census() { return rank_census_; }
  const diagnosis::FailureCorrelator& correlator() const { return correlator_; }
  Sysfs& sysfs() { return sysfs_; }
  Quotas& quotas() { return quotas_; }
  const Warnings& warnings() const { return warnings_; }
  rdma_cm::Service& rdma_cm() { return rdma_cm_; }
  DeviceFiles& device_files() { return device_files_; }
  ControlServer& control() { return control_; }

 private:
  void sleep(Instant now);
  void serve();
  std::unique_ptr<sites::Site> make_site(std::optional<std::size_t> index);
  sites::Queries* other_sites() const { return site_ ? &site_->queries() : nullptr; }
  /// Writes the files that are due. Returns when to call again.
  Deadline write_files(Instant now);

  ipc::FabricDirectory directory_;
  os::Directory files_{directory_.path()};
  Settings settings_;
  Warnings warnings_;
  Quotas quotas_{warnings_};
  EventLoop loop_;

  // The fabric calls these, and none of them knows the fabric.
  PendingReports reports_;
  Timeline timeline_;
  NodeAdapters adapters_;
  AdapterFaults adapter_faults_{adapters_};
  FabricListener listener_{adapters_, adapter_faults_, reports_, timeline_, warnings_};
  sites::TrunkPorts trunk_ports_;

  fabric::Fabric fabric_;

  Captures captures_{loop_, fabric_, adapters_, warnings_};
  Bypasses bypasses_;
  Sysfs sysfs_{files_, fabric_, warnings_};
  rdma_cm::Service rdma_cm_{fabric_, sysfs_, reports_};
  std::unique_ptr<sites::Site> site_;  ///< This is null if the daemon runs the whole fabric.
  QueueChecks queue_checks_{fabric_, adapters_, other_sites()};
  Processes processes_{loop_,     fabric_,       adapters_, adapter_faults_,
                       bypasses_, queue_checks_, reports_,  warnings_};
  PortChanges port_changes_{fabric_, listener_, rdma_cm_, sysfs_, adapters_};
  DeviceFiles device_files_{loop_, fabric_, rdma_cm_};

  diagnosis::History history_{settings_.failures_file, directory_.label(), warnings_};
  diagnosis::Watchers watchers_{loop_};
  diagnosis::FailureCorrelator correlator_{fabric_,   adapters_, reports_, other_sites(),
                                           captures_, history_,  watchers_};

  Forwarder forwarder_{fabric_, processes_, port_changes_, site_.get(), captures_, correlator_};
  RankCensus rank_census_;
  SocketFile socket_file_;
  ControlServer control_;
  Instant next_capture_flush_;
  bool stopping_ = false;
};

}  // namespace ibemu::switchd
