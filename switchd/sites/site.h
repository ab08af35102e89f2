#pragma once

#include "switchd/sites/announcements.h"
#include "switchd/sites/fabric_key.h"
#include "switchd/sites/queries.h"
#include "switchd/sites/trunk_ports.h"

namespace ibemu::switchd::sites {

/// A daemon's ties to the other sites of its fabric.
class Site final : private TrunkEnd::Mailbox {
 public:
  Site(EventLoop& loop, fabric::Fabric& fabric, std::size_t index, TrunkPorts& ports,
       fabric::cm::RdmaCm& cm, Warnings& warnings);

  const std::string& name() const { return fabric_.topology().site_plan.sites[index_].name; }
  const std::list<TrunkEnd>& trunks() const { return ends_; }
  Queries& queries() { return queries_; }

  /// As Trunk's, for all of them.
  bool poll(Instant now);
  void flush(Instant now);
  Deadline prepare_to_sleep(Instant now);

  /// Something in this site's bulletin may have changed.
  void note_change() { has_changed_ = true; }
  /// Deals with the mail, apart from poll() because answering a question may move packets.
  void serve();

 private:
  /// A message, or else whether the trunk has come up or gone down.
  using Letter = std::variant<ipc::Json, bool>;

  void on_connection(TrunkEnd& end, bool connected) override {
    mail_.emplace_back(&end, Letter{std::in_place_type<bool>, connected});
  }
  void on_mail(TrunkEnd& from, ipc::Json message) override {
    mail_.emplace_back(&from, Letter{std::in_place_index<0>, std::move(message)});
  }
  const std::string& peer_site_of(const TrunkEnd& end) const;
  void review_refusals(Instant now);
  void publish();
  void read(TrunkEnd& from, const ipc::Json& message);

  std::size_t index_;
  fabric::Fabric& fabric_;
  FabricKey key_;
  std::list<TrunkEnd> ends_;
  Queries queries_;
  Announcements announcements_;
  std::vector<std::pair<TrunkEnd*, Letter>> mail_;
  bool has_changed_ = true;
  Instant next_bulletin_;
  Instant next_review_;
};

}  // namespace ibemu::switchd::sites
