#pragma once

#include <list>
#include <nlohmann/json.hpp>

#include "fabric/cm/rdma_cm.h"
#include "switchd/sites/trunk_end.h"

namespace ibemu::switchd::sites {

/// What each site tells all others unasked: its nodes' ports, and the addresses and listeners by
/// which rdma_cm finds them. A site passes on whatever is new to it, and all that it has to a new
/// neighbour.
class Announcements {
 public:
  Announcements(std::list<TrunkEnd>& ends, std::size_t site, fabric::Fabric& fabric,
                fabric::cm::RdmaCm& cm)
      : ends_(ends), site_(site), fabric_(fabric), cm_(cm) {}

  /// Sends this site's, if it has changed.
  void publish();
  void on_connected(TrunkEnd& end) const;
  void on_bulletin(const TrunkEnd& from, const ipc::Json& message);

 private:
  ipc::Json compose() const;
  void take_in(std::size_t site, const ipc::Json& news);
  void pass_on(const ipc::Json& message, const TrunkEnd* source);
  PortId adapter_port(std::size_t site, const ipc::Json& port) const;
  fabric::cm::Origin origin_of(std::size_t site, const ipc::Json& entry) const;

  std::list<TrunkEnd>& ends_;
  std::size_t site_;
  fabric::Fabric& fabric_;
  fabric::cm::RdmaCm& cm_;
  std::map<std::size_t, ipc::Json> latest_;  ///< By site.
  /// It starts from the time, so that a restarted site's bulletins come after its earlier ones.
  std::uint64_t edition_ = std::chrono::system_clock::now().time_since_epoch().count();
};

}  // namespace ibemu::switchd::sites
