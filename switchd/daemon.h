#pragma once

#include "fabric/faults/scenario.h"
#include "switchd/attach/hosts.h"
#include "switchd/control/control_server.h"
#include "switchd/control/rank_census.h"
#include "switchd/control/socket_file.h"
#include "switchd/diagnosis/failure_correlator.h"
#include "switchd/kernel/device_files.h"
#include "switchd/kernel/rdma_cm/service.h"

namespace ibemu::switchd {

namespace sites {
class Site;
}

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
    captures_.limit_patience();
  }

  /// Sends on what departed processes have left, as far as it will go, explains what has failed,
  /// and writes out the captures.
  void flush();
  /// Flushes, and says whether no explanation still waits for other sites.
  bool has_explained_all();
  /// Starts the scenario's clock, unless it runs.
  void start_scenario();
  /// Whether the fabric has once had nothing to do at once, which ends its first sweep.
  bool has_settled() const { return has_settled_; }
  /// Whether the fabric would end if it had `clients` fewer clients.
  bool would_end_without(std::size_t clients) const;

  const Settings& settings() const { return settings_; }
  const ipc::FabricDirectory& directory() const { return directory_; }
  fabric::Fabric& fabric() { return fabric_; }
  Hosts& hosts() { return hosts_; }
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
  /// One turn for every ring, and for the fabric. Returns true if there was work.
  bool step(Instant now, Hold hold);
  /// When the processes or the fabric next have work that `hold` allows.
  Deadline next_work(Hold hold);
  void sleep(Instant now);
  void serve();
  std::unique_ptr<sites::Site> make_site(const Provisions& provisions);
  /// Writes the files that are due. Returns when to call again.
  Deadline write_files(Instant now);

  ipc::FabricDirectory directory_;
  os::Directory files_{directory_.path()};
  Settings settings_;
  Warnings warnings_;
  Quotas quotas_{warnings_};
  EventLoop loop_;
  Captures captures_{loop_, fabric_, hosts_, warnings_};
  diagnosis::History history_{settings_.failures_file, directory_.label(), warnings_};
  RankCensus rank_census_;
  diagnosis::Watchers watchers_{loop_};
  diagnosis::FailureCorrelator correlator_{fabric_, hosts_, captures_, history_, watchers_};
  Sysfs sysfs_;
  Hosts hosts_;
  std::unique_ptr<sites::Site> site_;
  fabric::Fabric fabric_;
  rdma_cm::Service rdma_cm_{fabric_};
  DeviceFiles device_files_;
  SocketFile socket_file_;
  ControlServer control_;
  bool has_settled_ = false;
  bool scenario_runs_ = false;
  Instant next_capture_flush_;
  bool stopping_ = false;
};

}  // namespace ibemu::switchd
