#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/output.h"
#include "link/control.h"

namespace ibemu::cli {
namespace {

using link::Json;

std::string text(const Json& value) {
  if (value.is_null()) return "-";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

struct Tables {
  Table ports{{"PORT", "PEER", "STATE", "LID", "LINK", "SENT", "RECEIVED", "BYTES SENT", "STALLS"}};
  Table drops{{"PORT", "DROPPED", "REASON"}};
  Table trunks{{"SITE", "TRUNK", "PEER", "MEDIUM", "DISCARDED", "STATE"}};
  Table processes{{"NODE", "ADAPTER", "PID", "QPS"}};
};

void add_ports(Tables& tables, const Json& device) {
  for (const Json& port : device.at("ports")) {
    const std::string name = port.at("name");
    for (const auto& [reason, count] : port.at("drops").items()) {
      tables.drops.push_back({name, text(count), reason});
    }
    if (port.at("peer").is_null()) continue;
    const Json& counters = port.at("counters");
    tables.ports.push_back({name, text(port.at("peer")), text(port.at("state")),
                            text(port.at("lid")),
                            text(port.at("width")) + " " + text(port.at("speed")),
                            text(counters.at("xmit_packets")), text(counters.at("rcv_packets")),
                            text(counters.at("xmit_bytes")), text(counters.at("credit_stalls"))});
  }
}

Tables tabulate(const Json& status) {
  Tables tables;
  for (const Json& node : status.at("nodes")) {
    for (const Json& adapter : node.at("adapters")) {
      add_ports(tables, adapter);
      for (const Json& process : adapter.at("processes")) {
        tables.processes.push_back({text(node.at("name")), text(adapter.at("name")),
                                    text(process.at("pid")), text(process.at("queue_pairs"))});
      }
    }
  }
  for (const Json& device : status.at("switches")) add_ports(tables, device);
  for (const Json& trunk : status.at("trunks")) {
    std::uint64_t discarded = 0;
    for (const std::uint64_t count : trunk.at("discards")) discarded += count;
    tables.trunks.push_back(
        {text(trunk.at("site")), text(trunk.at("port")), text(trunk.at("peer")),
         text(trunk.at("medium")), std::to_string(discarded),
         trunk.at("connected") ? "connected" : "down: " + text(trunk.at("cause"))});
  }
  return tables;
}

}  // namespace

int status(const FabricChoice& fabric, bool json) {
  const Json reply = link::ControlClient{link::FabricDirectory{fabric.name}}.call("status");
  warn_of_missing_sites(reply);
  if (json) {
    fmt::print("{}\n", reply.dump(2));
    return EXIT_SUCCESS;
  }
  const Json& summary = reply.at("fabric");
  fmt::print("Fabric '{}': {}, subnet manager {}, daemon {}\n", printable(text(summary.at("name"))),
             printable(text(summary.at("topology"))), text(summary.at("sm")),
             text(summary.at("pid")));
  const Tables tables = tabulate(reply);
  for (const Table* table : {&tables.ports, &tables.trunks, &tables.drops, &tables.processes}) {
    if (table->size() == 1) continue;
    fmt::print("\n");
    print_table(*table);
  }
  for (const Json& warning : reply.at("warnings")) {
    fmt::print("\nWarning: {}\n", printable(text(warning)));
  }
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
