#pragma once

#include <list>
#include <string>
#include <vector>

#include "switchd/sites/announcements.h"
#include "switchd/sites/fabric_key.h"
#include "switchd/sites/queries.h"
#include "switchd/sites/trunk_ports.h"

namespace ibemu::switchd::sites {

/// Connects a daemon that runs one site of a fabric to the other sites: it owns the trunks, and
/// deals with the messages that they bring.
///
/// poll() and serve() call into the fabric, so the fabric's callbacks must not call them. It is
/// used on the daemon's one thread.
class Site {
 public:
  /// Opens the trunks of the site with this index, and adds them to `ports`.
  Site(EventLoop& loop, fabric::Fabric& fabric, std::size_t index, TrunkPorts& ports,
       fabric::cm::RdmaCm& cm, Warnings& warnings);
  Site(const Site&) = delete;

  const std::string& name() const { return fabric_.topology().site_plan.sites[index_].name; }
  const std::list<TrunkEnd>& trunks() const { return ends_; }
  Queries& queries() { return queries_; }

  /// Hands the fabric what the trunks have brought. Returns true if there was anything.
  bool poll(Instant now);
  /// Sends what the trunks have gathered during a turn of forwarding.
  void flush(Instant now);
  /// Has the trunks wake the event loop for what comes next. Returns when poll() or serve() is due.
  Deadline prepare_to_sleep(Instant now);

  /// Records that this site's ports, addresses or listeners may have changed.
  void note_change() { has_changed_ = true; }
  /// Announces such changes, and deals with the other sites' messages. This is not part of poll(),
  /// because answering a question may itself run turns of forwarding.
  void serve();

 private:
  const std::string& peer_site_of(const TrunkEnd& end) const;
  void review_refusals(Instant now);
  void announce();
  void handle(TrunkEnd& from, Message& message);

  std::size_t index_;
  fabric::Fabric& fabric_;
  FabricKey key_;
  std::vector<TrunkEnd::Event> events_;
  std::list<TrunkEnd> ends_;
  Queries queries_;
  Announcements announcements_;
  bool has_changed_ = true;
  Instant next_announcement_;
  Instant next_review_;
};

}  // namespace ibemu::switchd::sites
