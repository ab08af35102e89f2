#include "cli/render/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/render/text.h"

namespace ibemu::cli {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

constexpr std::string_view kRouteColour = "\"#6d28d9\"";

/// A DOT string of these lines. Graphviz gives meaning to backslashes and to HTML's entities.
std::string quoted(const Names& lines) {
  std::string text;
  for (const std::string& line : lines) {
    if (&line != &lines.front()) text += "\\n";
    for (const char letter : printable(line)) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter == '&' ? "&amp;" : std::string{letter};
    }
  }
  return '"' + text + '"';
}

std::string device_of(const std::string& port) { return port.substr(0, port.rfind(':')); }
std::string number_of(const std::string& port) { return port.substr(port.rfind(':') + 1); }

/// How many cables lie between each device and the nearest node.
std::map<std::string, unsigned> tiers_of(const Json& wiring) {
  std::map<std::string, Names> neighbours;
  for (const Json& cable : wiring.at("cables")) {
    neighbours[device_of(cable.at(0))].push_back(device_of(cable.at(1)));
    neighbours[device_of(cable.at(1))].push_back(device_of(cable.at(0)));
  }
  std::map<std::string, unsigned> tiers;
  std::deque<std::string> reached;
  for (const Json& device : wiring.at("devices")) {
    if (device.at("kind") != "switch") tiers[reached.emplace_back(device.at("name"))] = 0;
  }
  for (; !reached.empty(); reached.pop_front()) {
    for (const std::string& next : neighbours[reached.front()]) {
      if (tiers.emplace(next, tiers[reached.front()] + 1).second) reached.push_back(next);
    }
  }
  for (const Json& device : wiring.at("devices")) tiers.emplace(device.at("name"), 1);
  return tiers;
}

class Drawing {
 public:
  Drawing(const Json& wiring, const Json& ports, const Json& route);

  std::string device(const Json& device) const;
  std::string cable(std::string upper, std::string lower) const;
  std::string ranks() const;

 private:
  std::string state_of(const std::string& port) const;

  std::map<std::string, unsigned> tiers_;
  std::map<std::string, std::string> states_;  ///< By port. A site out of reach has told none.
  std::map<std::string, unsigned> lids_;       ///< By device.
  std::map<std::string, std::size_t> hops_;    ///< From 1, by the port that sends.
};

Drawing::Drawing(const Json& wiring, const Json& ports, const Json& route)
    : tiers_(tiers_of(wiring)) {
  const Names columns = ports.at("columns");
  const auto column = [&](const char* name) {
    return static_cast<std::size_t>(std::ranges::find(columns, name) - columns.begin());
  };
  for (const Json& row : ports.at("rows")) {
    const std::string port = row.at(column("name"));
    states_[port] = row.at(column("state"));
    if (const unsigned lid = row.at(column("lid")); lid != 0) lids_.emplace(device_of(port), lid);
  }
  if (route.is_null()) return;
  for (const Json& hop : route.at("hops")) hops_.emplace(hop.at("port"), hops_.size() + 1);
}

std::string Drawing::device(const Json& device) const {
  const std::string name = device.at("name");
  const std::string description = device.at("description");
  Names label{name};
  const bool is_usual = description == name || description == name + " ibemu0";
  if (!is_usual) label.push_back(description);
  if (lids_.contains(name)) label.push_back(fmt::format("LID {}", lids_.at(name)));
  if (const Json& site = device.at("site"); !site.is_null())
    label.push_back("site " + site.get<std::string>());
  return fmt::format("  {} [label={}{}];\n", quoted({name}), quoted(label),
                     device.at("kind") == "switch" ? ", style=filled, fillcolor=\"#dbe4f0\"" : "");
}

std::string Drawing::state_of(const std::string& port) const {
  return states_.contains(port) ? states_.at(port) : "unknown";
}

std::string Drawing::cable(std::string upper, std::string lower) const {
  if (tiers_.at(device_of(upper)) < tiers_.at(device_of(lower))) std::swap(upper, lower);
  std::string look;
  const std::string state = state_of(states_.contains(upper) ? upper : lower);
  if (const bool goes_down = hops_.contains(upper); goes_down || hops_.contains(lower)) {
    look = fmt::format(R"(, label=" hop {0}", dir={1}, penwidth=3, color={2}, fontcolor={2})",
                       hops_.at(goes_down ? upper : lower), goes_down ? "forward" : "back",
                       kRouteColour);
  } else if (state != "Active") {
    look = fmt::format(R"(, label={0}, style=dashed, color="{1}", fontcolor="{1}")",
                       quoted({" " + state}), state == "Down" ? "#c62828" : "#9a6700");
  }
  return fmt::format("  {} -- {} [taillabel={}, headlabel={}{}];\n", quoted({device_of(upper)}),
                     quoted({device_of(lower)}), quoted({number_of(upper)}),
                     quoted({number_of(lower)}), look);
}

std::string Drawing::ranks() const {
  std::map<unsigned, Names> by_tier;
  for (const auto& [name, tier] : tiers_) by_tier[tier].push_back(quoted({name}));
  std::string text;
  for (const auto& [tier, names] : by_tier)
    text += fmt::format("  {{ rank=same; {}; }}\n", fmt::join(names, "; "));
  return text;
}

std::string caption_of(const Json& route) {
  if (route.is_null()) return {};
  Names lines{fmt::format("The route from {} to {}", route.at("from").get<std::string>(),
                          route.at("to").get<std::string>())};
  if (const Json& obstacle = route.at("obstacle"); !obstacle.is_null())
    lines.push_back("It does not arrive: " + obstacle.get<std::string>());
  if (route.at("adaptive")) lines.emplace_back("Adaptive routing may take other ways too.");
  return fmt::format("  label={};\n", quoted(lines));
}

}  // namespace

std::string graph_of(const Json& wiring, const Json& ports, const Json& route) {
  const Drawing drawing{wiring, ports, route};
  std::string text = R"(graph fabric {
  graph [fontname="sans-serif", ranksep=1.1, nodesep=0.4, splines=true];
  node [fontname="sans-serif", fontsize=11, shape=box, style=rounded];
  edge [fontname="sans-serif", fontsize=9, color="#64748b", labeldistance=1.6];
)" + caption_of(route);
  for (const Json& device : wiring.at("devices")) text += drawing.device(device);
  for (const Json& cable : wiring.at("cables")) text += drawing.cable(cable.at(0), cable.at(1));
  return text + drawing.ranks() + "}\n";
}

}  // namespace ibemu::cli
