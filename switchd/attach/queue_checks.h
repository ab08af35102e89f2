#pragma once

#include <functional>
#include <map>
#include <memory>

#include "fabric/diagnosis/causes.h"
#include "ipc/control/control.h"
#include "switchd/attach/node_adapters.h"

namespace ibemu::switchd {

namespace sites {
class Queries;
struct Query;
}  // namespace sites

/// The daemon's side of ipc/bypass/queue_check.h: it follows a connection's packets through each
/// queue on their way, and tells the process that asked when all of them have been passed.
class QueueChecks {
 public:
  /// `other_sites` is null if the daemon runs the whole fabric. Otherwise each site checks the
  /// queues of its own processes for the others.
  QueueChecks(const fabric::Fabric& fabric, const NodeAdapters& adapters,
              sites::Queries* other_sites);
  QueueChecks(const QueueChecks&) = delete;

  void begin(Process& asker, const Ends& connection);
  /// Drops the checks of a process that gets no more packets.
  void forget(const Process& asker);

  /// Takes the checks that are due as far as they go. Returns true if one has ended.
  bool advance(Instant now) {
    return !checks_.empty() && checks_.begin()->first <= now && advance_due(now);
  }
  Deadline deadline() const { return checks_.empty() ? Deadline{} : checks_.begin()->first; }

 private:
  /// The queues, in the order in which a request and then its answer pass them.
  enum class Queue : std::uint8_t {
    kAskersRing,
    kWayOut,
    kPeersInbox,
    kPeersResponders,
    kPeersRing,
    kWayBack,
    kAskersInbox,
    kNone,
  };

  /// How far a check has come.
  struct Progress {
    Queue queue = Queue::kAskersRing;
    /// Where that queue ended when the check reached it, in the queue's own terms: a position in a
    /// ring, the fabric's serial number, or a time. It is one number so that it can cross a trunk.
    std::optional<std::uint64_t> end;
  };

  /// One end of the connection. Its process is null if it has gone, or is at another site.
  struct Side {
    PortId port;
    Lid lid;
    const Process* process = nullptr;
  };

  struct Check {
    Process* asker;
    Ends connection;
    Instant began;
    Progress progress;
    std::shared_ptr<const sites::Query> poll;  ///< The question that is with the other sites.
  };

  ipc::Json answer(Instant now, const ipc::Json& question) const;
  bool advance_due(Instant now);
  /// Returns true if the check has ended.
  bool advance(Instant now, Check& check) const;
  void ask_peers_site(Check& check) const;
  /// Passes queues for as long as they allow it, but none after `last`.
  void pass_queues(Instant now, const Side& asker, const Side& peer, Sl sl, Queue last,
                   Progress& progress) const;
  bool has_passed(Instant now, const Side& asker, const Side& peer, Sl sl,
                  Progress& progress) const;
  std::size_t channel_of(const Side& sender, Sl sl) const;

  const fabric::Fabric& fabric_;
  const fabric::LidOwners& lid_owners_;
  const NodeAdapters& adapters_;
  sites::Queries* queries_;
  std::multimap<Instant, Check> checks_;  ///< By when each is next looked at.
};

}  // namespace ibemu::switchd
