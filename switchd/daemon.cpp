#include "switchd/daemon.h"

#include "os/clock.h"
#include "os/waiting/adaptive_wait.h"
#include "switchd/control/commands/commands.h"
#include "switchd/sites/site.h"

namespace ibemu::switchd {
namespace {

using namespace std::chrono_literals;

/// How often a busy daemon looks at its sockets. A client that has just spoken, such as a subnet
/// manager, will speak again at once, so the interval starts short and doubles while all is quiet.
constexpr Duration kMinControlInterval = 3us;
constexpr Duration kMaxControlInterval = 200us;
/// How often a request that waits is tried again on an idle fabric.
constexpr Duration kRetryInterval = 10ms;
/// The longest that flush() follows packets, which others may be adding to all the while.
constexpr Duration kFlushLimit = 20ms;
/// Enough to read a journal and explain what is in it, however long they take.
constexpr unsigned kLeastFlushSteps = 3;

/// A mistyped name in a file that has a `base` adds such a device, and changes none.
void warn_of_loose_devices(const Topology& topology, Warnings& warnings) {
  if (topology.cables.empty()) return;
  std::vector<bool> is_cabled(topology.devices.size());
  for (const CableSpec& cable : topology.cables) {
    is_cabled[cable.a.port.device] = is_cabled[cable.b.port.device] = true;
  }
  for (const NodeSpec& node : topology.nodes) {
    if (std::ranges::none_of(node.adapters, [&](DeviceId id) { return is_cabled[id]; })) continue;
    for (const DeviceId spare : node.adapters) is_cabled[spare] = true;
  }
  const auto loose = std::ranges::find(is_cabled, false);
  if (loose == is_cabled.end()) return;
  warnings.add(topology.devices[loose - is_cabled.begin()].name +
               " has no cable; is its name mistyped?");
}

}  // namespace

Daemon::Daemon(ipc::FabricDirectory directory, Settings settings, Provisions provisions)
    : directory_(std::move(directory)),
      settings_(std::move(settings)),
      loop_([this] { shut_down(); }),
      sysfs_(files_, fabric_),
      hosts_(loop_, fabric_, sysfs_, warnings_, correlator_, settings_.lanes),
      site_(make_site(provisions)),
      fabric_(std::move(provisions.topology),
              {.subnet_manager = settings_.subnet_manager,
               .seed = settings_.seed.value_or(provisions.scenario.seed.value_or(0)),
               .excuses_full_hosts = true,
               .trunks = site_.get(),
               .site = provisions.site.value_or(0)},
              hosts_, os::now()),
      device_files_(loop_),
      // A file's mode cannot name users, so with guests the server does the choosing.
      socket_file_(loop_, files_, settings_.guests.empty() ? 0600 : 0666),
      control_(loop_, quotas_, socket_file_.listener(), settings_.guests) {
  warn_of_loose_devices(fabric_.topology(), warnings_);
  hosts_.on_port_change([this](PortId port) {
    if (!fabric_.is_local(port.device)) return;
    rdma_cm_.manager.port_changed(port);
    rdma_cm_.on_change();
  });
  rdma_cm_.on_cm_error = [this](diagnosis::CmError setback) {
    correlator_.on_cm_error(std::move(setback));
  };
  if (site_) {
    site_->open_trunks(loop_);
    rdma_cm_.on_change = [site = site_.get()] { site->note_change(); };
    correlator_.consult(site_->queries());
    hosts_.queue_checks().consult(site_->queries());
  }
  std::erase_if(provisions.scenario.faults, [&](const fabric::FaultSpec& fault) {
    return !fabric_.is_local(fabric_.victim_of(fault));
  });
  fabric_.faults().load_scenario(provisions.scenario.faults);
  if (provisions.capture) captures_.add_file(std::move(provisions.capture));
}

Daemon::~Daemon() {
  if (socket_file_.is_in_directory()) return;
  sysfs_.abandon();
  history_.abandon();
}

std::unique_ptr<sites::Site> Daemon::make_site(const Provisions& provisions) {
  if (!provisions.site) return nullptr;
  return std::make_unique<sites::Site>(
      provisions.topology, *provisions.site, fabric_, rdma_cm_.manager, warnings_,
      [this](const ipc::Json& question) { return commands::answer(*this, question); });
}

void Daemon::run() {
  os::AdaptiveWait wait;
  Instant next_control{};
  Duration interval = os::at_pace(kMinControlInterval);
  while (!stopping_) {
    const Instant now = os::now();
    // Handlers read the clock for themselves, so `now` is stale once any has run.
    if (now >= next_control) {
      interval = loop_.poll() ? os::at_pace(kMinControlInterval)
                              : std::min(2 * interval, os::at_pace(kMaxControlInterval));
      serve();
      next_control = os::now() + interval;
    } else if (step(now, captures_.hold(now))) {
      wait.reset();
    } else if (!wait.pause(now)) {
      sleep(now);
      wait.reset();
      next_control = {};
      interval = os::at_pace(kMinControlInterval);
    }
  }
  flush();
}

bool Daemon::step(Instant now, Hold hold) {
  if (hold == Hold::kEverything) return false;
  bool worked = hold == Hold::kNothing && hosts_.poll(now);
  if (site_) worked |= site_->poll(now);
  if (fabric_.is_due(now)) {
    fabric_.advance(now);
    worked = true;
  } else {
    has_settled_ = true;
  }
  if (site_) site_->flush(now);
  hosts_.notify(now);
  return correlator_.review(now) || worked;
}

Deadline Daemon::next_work(Hold hold) {
  if (hold == Hold::kEverything) return std::nullopt;
  const Deadline due = fabric_.deadline();
  return hold == Hold::kNothing ? earliest(hosts_.hand_over(), due) : due;
}

void Daemon::sleep(Instant now) {
  // With nothing left to do, the subnet is as far up as it gets.
  if (!scenario_runs_ && !fabric_.deadline()) return start_scenario();
  hosts_.announce_sleep();
  if (const Hold hold = captures_.hold(now); !step(now, hold)) {
    Deadline deadline = next_work(hold);
    deadline = earliest(deadline, write_files(now));
    if (hold != Hold::kNothing || !captures_.flush() || control_.is_waiting())
      deadline = earliest(deadline, now + kRetryInterval);
    if (site_ && hold != Hold::kEverything)
      deadline = earliest(deadline, site_->prepare_to_sleep(os::now()));
    loop_.sleep(deadline);
  }
  hosts_.announce_waking();
}

void Daemon::serve() {
  if (site_) site_->serve();
  if (socket_file_.is_lost()) {
    warnings_.add("the fabric has stopped, since " + directory_.socket() + " has gone");
    return shut_down();
  }
  control_.serve(*this);
  write_files(os::now());
  if (would_end_without(0)) stop();
}

Deadline Daemon::write_files(Instant now) {
  if (!captures_.empty() && now >= next_capture_flush_) {
    captures_.flush();
    next_capture_flush_ = now + kRetryInterval;
  }
  CounterFiles& counters = sysfs_.counters();
  if (counters.is_due(now)) hosts_.counters_wanted();
  Deadline due = counters.refresh(now, /*may_change_unseen=*/!hosts_.lanes().empty());
  due = earliest(due, socket_file_.look_if_due(now));
  return earliest(earliest(due, hosts_.mend_sysfs(now)), history_.save_if_due(now));
}

void Daemon::flush() {
  const Instant limit = os::now() + kFlushLimit;
  for (unsigned steps = 0; steps < kLeastFlushSteps || os::now() < limit; ++steps) {
    // A slow reader of a capture must not keep the journals unread, or the last packets unsent.
    const Instant now = os::now();
    const Hold hold = captures_.hold(now);
    const bool is_forced = hold == Hold::kPrograms && (steps < kLeastFlushSteps || stopping_);
    if (!step(now, is_forced ? Hold::kNothing : hold)) break;
  }
  captures_.flush();
}

bool Daemon::has_explained_all() {
  flush();
  return !correlator_.awaits_evidence();
}

void Daemon::start_scenario() {
  if (std::exchange(scenario_runs_, true)) return;
  fabric_.faults().start_scenario(os::now());
  flush();
}

bool Daemon::would_end_without(std::size_t clients) const {
  return settings_.transient && control_.client_count() <= clients && device_files_.empty();
}

}  // namespace ibemu::switchd
