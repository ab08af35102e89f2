#include "switchd/sites/announcements.h"

#include <ranges>

namespace ibemu::switchd::sites {
namespace {

using ipc::Json;

void require_fit(bool holds) {
  if (!holds) throw os::Error(EBADMSG, "the bulletin does not fit the topology");
}

Json encode(PortId port) { return {port.device, port.number}; }

IpAddress address_of(const Json& text) {
  const auto address = IpAddress::parse(text.get<std::string>());
  require_fit(address.has_value());
  return *address;
}

Json encode(const fabric::cm::Advertisement& listener) {
  Json entry{{"service", listener.service},
             {"network", listener.origin.network},
             {"node", listener.origin.node}};
  if (listener.address) entry["address"] = to_string(*listener.address);
  if (listener.port) entry["port"] = encode(*listener.port);
  return entry;
}

}  // namespace

Json Announcements::compose() const {
  Json news{{"ports", Json::array()}, {"networks", Json::array()}, {"listeners", Json::array()}};
  for (std::size_t node = 0; node < fabric_.topology().nodes.size(); ++node) {
    for (const PortId id : cm_.addresses().ports_of(node)) {
      if (!fabric_.is_local(id.device)) continue;
      const PortAttributes port = fabric_.attributes(id);
      news["ports"].push_back({encode(id), port.state, port.lid.value, port.lmc, port.gid_prefix});
    }
  }
  for (const auto& network : std::views::reverse(cm_.addresses().namespaces())) {
    if (network.is_hearsay) continue;
    Json addresses = Json::array();
    for (const IpAddress& address : network.addresses) addresses.push_back(to_string(address));
    news["networks"].push_back({{"network", network.id},
                                {"node", network.first_node},
                                {"addresses", std::move(addresses)}});
  }
  for (const auto& listener : cm_.advertisements()) news["listeners"].push_back(encode(listener));
  return news;
}

void Announcements::publish() {
  Json news = compose();
  Json& own = latest_[site_];
  if (own.contains("news") && own["news"] == news) return;
  own = {{"type", "bulletin"}, {"site", site_}, {"edition", ++edition_}, {"news", std::move(news)}};
  pass_on(own, nullptr);
}

void Announcements::pass_on(const Json& message, const TrunkEnd* source) {
  for (TrunkEnd& end : ends_) {
    if (&end != source) end.mail(message);
  }
}

void Announcements::on_connected(TrunkEnd& end) const {
  for (const auto& [site, message] : latest_) end.mail(message);
}

void Announcements::on_bulletin(const TrunkEnd& from, const Json& message) {
  const std::size_t site = message.at("site");
  const std::uint64_t edition = message.at("edition");
  require_fit(site < fabric_.topology().site_plan.sites.size());
  if (site == site_) {
    // One from before a restart, when the clock was ahead. Ours has to outbid it.
    if (edition <= edition_) return;
    edition_ = edition;
    latest_.erase(site_);
    return publish();
  }
  const auto known = latest_.find(site);
  if (known != latest_.end() && edition <= known->second.at("edition").get<std::uint64_t>()) return;
  take_in(site, message.at("news"));
  pass_on(latest_[site] = message, &from);
}

void Announcements::take_in(std::size_t site, const Json& news) {
  for (const Json& port : news.at("ports")) {
    const PortAttributes told{
        .state = port.at(1), .lmc = port.at(3), .lid = Lid{port.at(2)}, .gid_prefix = port.at(4)};
    require_fit(told.state >= PortState::kDown && told.state <= PortState::kActive &&
                told.lmc <= 7);
    fabric_.mirror(adapter_port(site, port.at(0)), told);
  }
  for (const Json& network : news.at("networks")) {
    std::vector<IpAddress> addresses;
    for (const Json& text : network.at("addresses")) addresses.push_back(address_of(text));
    cm_.addresses().hear_of(origin_of(site, network), std::move(addresses));
  }
  std::vector<fabric::cm::Advertisement> listeners;
  for (const Json& entry : news.at("listeners")) {
    auto& listener = listeners.emplace_back(
        fabric::cm::Advertisement{entry.at("service"), origin_of(site, entry)});
    if (entry.contains("address")) listener.address = address_of(entry.at("address"));
    if (entry.contains("port")) listener.port = adapter_port(site, entry.at("port"));
  }
  cm_.hear_of(site, std::move(listeners));
}

PortId Announcements::adapter_port(std::size_t site, const Json& port) const {
  const PortId id{port.at(0), port.at(1)};
  const DeviceSpec& device = fabric_.topology().devices.at(id.device);
  require_fit(device.site == site && device.kind == DeviceKind::kAdapter && id.number >= 1 &&
              id.number <= device.port_count);
  return id;
}

fabric::cm::Origin Announcements::origin_of(std::size_t site, const Json& entry) const {
  fabric::cm::Origin origin{entry.at("network"), entry.at("node")};
  const Topology& topology = fabric_.topology();
  require_fit(topology.devices[topology.nodes.at(origin.node).adapters.front()].site == site);
  return origin;
}

}  // namespace ibemu::switchd::sites
