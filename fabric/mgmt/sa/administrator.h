#pragma once

#include "fabric/mgmt/sa/multicast_groups.h"

namespace ibemu::fabric::sa {

/// The subnet administrator. It exists while its subnet manager is master, and answers from what
/// that one's last sweep found.
class Administrator : private MadAgent::Client {
 public:
  Administrator(MadLayer& mads, PortId port, sm::Sweeper& sweeper,
                std::function<wire::SmInfo()> manager);

  void subnet_changed(Instant now);

 private:
  void on_mad(Instant now, const MadAddress& from, Bytes message) override;
  void look_up(const sm::Subnet& subnet, Query& query) const;
  std::optional<Lid> change(const sm::Subnet& subnet, const sm::Port& requester, Query& query);

  sm::Sweeper& sweeper_;
  std::function<wire::SmInfo()> manager_;
  MulticastGroups groups_;
  std::unique_ptr<MadAgent> agent_;
};

}  // namespace ibemu::fabric::sa
