#include "tests/bypass/sim/run.h"

#include <algorithm>
#include <chrono>
#include <memory>

#include "ipc/bypass/writer.h"
#include "tests/bypass/sim/daemon.h"
#include "tests/bypass/sim/process.h"
#include "tests/bypass/sim/world.h"

namespace ibemu::bypass_sim {
namespace {

using namespace std::chrono_literals;

class Run {
 public:
  Run(std::uint64_t seed, std::optional<Death> death, Coverage& coverage)
      : world_(seed, coverage), death_(death) {}

  std::uint64_t run() {
    run_disturbed();
    world_.is_disturbed = false;
    come_to_rest();
    check_nothing_is_left_over();
    // This would double the time of the runs with a death, which are the great majority.
    if (!death_) check_every_flow_gets_a_bypass_again();
    return steps_;
  }

 private:
  /// The actors are the processes, the daemon and the fabric.
  static constexpr std::size_t kActors = kProcesses + 2;
  static constexpr std::uint64_t kMaxDisturbedTurns = 2000;
  static constexpr std::uint64_t kMaxSteps = 100'000;

  void run_disturbed() {
    const auto is_sending = [&](const Traffic& traffic) {
      return traffic.published() < traffic.goal && processes_[traffic.writer].is_alive();
    };
    // An actor that is held up for many turns is a process without a core, or a congested link.
    std::array<std::uint64_t, kActors> held_until{};
    for (std::uint64_t turn = 0; turn < kMaxDisturbedTurns && daemon_.is_alive() &&
                                 std::ranges::any_of(world_.flows, is_sending);
         ++turn) {
      const std::size_t actor = world_.random.between(0, kActors - 1);
      if (world_.random.chance(0.03)) held_until[actor] = turn + world_.random.between(5, 80);
      if (turn >= held_until[actor]) step(actor);
      disturb();
    }
  }

  bool step(std::size_t actor) {
    const bool has_worked = actor < kProcesses    ? processes_[actor].step()
                            : actor == kProcesses ? daemon_.step()
                                                  : daemon_.step_fabric();
    if (has_worked) count_step();
    return has_worked;
  }

  void count_step() {
    require(steps_ < kMaxSteps, "the run comes to rest");
    if (death_ && death_->step == steps_) kill(*death_);
    ++steps_;
  }

  /// The processes run on while the daemon is in the middle of a call of the broker.
  void interleave() {
    count_step();
    while (world_.disturbs(0.3)) step(world_.random.between(0, kProcesses - 1));
  }

  void kill(const Death& death) {
    StateCounts& counts = world_.coverage.at_death.at(static_cast<std::size_t>(death.kind));
    daemon_.count_states(counts);
    if (death.kind == Death::Kind::kDaemonKilled) {
      for (const Process& process : processes_) process.count_states(counts);
      return daemon_.die();
    }
    processes_.at(death.process).count_states(counts);
    processes_.at(death.process).die();
    if (death.kind == Death::Kind::kProcessCutOff) daemon_.cut_off(death.process);
  }

  void disturb() {
    sim::Random& random = world_.random;
    world_.now += random.chance(0.9) ? 100us : random.chance(0.8) ? 15ms : 700ms;
    if (random.chance(world_.settings.revocations)) daemon_.revoke_all();
    if (random.chance(0.03)) daemon_.inspect();
    const bool scribbles = random.chance(world_.settings.scribbles);
    if (!scribbles && !random.chance(0.02)) return;
    const auto memories = world_.mapped_memories();
    if (memories.empty()) return;
    Memory& memory = *random.pick(memories);
    if (!scribbles) return forge_notice(memory);
    if (memory.is_scribbled || !(memory.is_open || random.chance(0.1))) return;
    memory.scribble();
    // The writer's next packet would put an end to the garbage.
    world_.pauses(world_.flows[memory.flow].paused_until, 0.7, 3s);
  }

  /// Has a process send a notice about a bypass in which it does not play the notice's role.
  void forge_notice(const Memory& memory) {
    using enum ipc::BypassNotice::Kind;
    const Traffic& traffic = world_.flows[memory.flow];
    const auto kind = world_.random.pick(std::array{kOffered, kEntered, kRevoked, kLeft, kCorrupt});
    const std::size_t entitled = kind == kCorrupt ? traffic.reader : traffic.writer;
    Process& forger =
        processes_[(entitled + world_.random.between(1, kProcesses - 1)) % kProcesses];
    if (!forger.is_alive()) return;
    forger.to_daemon[traffic.flow.vl.value].push_back({{{kind, memory.id, traffic.flow}}});
    ++world_.coverage[Event::kForgedNotice];
  }

  /// Runs until nobody has work or a deadline, and checks the state of things.
  void come_to_rest() {
    for (Deadline due = world_.now; due;) {
      world_.now = std::max(world_.now, *due);
      for (bool has_worked = true; has_worked;) {
        has_worked = false;
        for (std::size_t actor = 0; actor < kActors; ++actor) has_worked |= step(actor);
      }
      due.reset();
      for (const Process& process : processes_) due = earliest(due, process.deadline());
    }
    for (const Process& process : processes_) process.check_at_rest(daemon_.is_alive());
    if (!daemon_.is_alive()) return;
    daemon_.check_at_rest();
    for (const Traffic& traffic : world_.flows) {
      if (!processes_[traffic.reader].is_alive() || daemon_.is_trunk_disconnected(traffic.writer))
        continue;
      require(traffic.has_all_arrived(), "every published packet reaches a live reader");
    }
  }

  void check_nothing_is_left_over() {
    daemon_.revoke_all();
    come_to_rest();
    require(!daemon_.is_alive() || world_.mapped_memories().empty(),
            "nobody keeps the memory of a revoked bypass");
  }

  void check_every_flow_gets_a_bypass_again() {
    using ipc::BypassWriter;
    constexpr std::uint32_t kBurst = BypassWriter::kPacketsBeforeAsking;
    // A request is lost if the ring to the daemon is full, so the packets go one by one.
    for (std::uint32_t flow = 0; flow < world_.flows.size(); ++flow) {
      Traffic& traffic = world_.flows[flow];
      const std::uint32_t limit = traffic.goal + BypassWriter::kPacketsBeforeAskingAgain + kBurst;
      while (processes_[traffic.writer].writer_state(flow) != BypassWriter::State::kEntered) {
        require(++traffic.goal <= limit, "a flow gets a bypass again");
        come_to_rest();
      }
      check_nothing_is_left_over();
    }
  }

  World world_;
  std::optional<Death> death_;
  std::uint64_t steps_ = 0;
  std::array<Process, kProcesses> processes_{{{world_, 0}, {world_, 1}, {world_, 2}}};
  Daemon daemon_{world_, processes_, [this] { interleave(); }};
};

}  // namespace

std::uint64_t run(std::uint64_t seed, std::optional<Death> death, Coverage& coverage) {
  return Run{seed, death, coverage}.run();
}

}  // namespace ibemu::bypass_sim
