#include "cli/render/status_tables.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace ibemu::cli {
namespace {

using Json = nlohmann::json;
using enum Column::Kind;

/// Adapters first.
std::vector<const Json*> devices_of(const Json& status) {
  std::vector<const Json*> devices;
  for (const Json& node : status.at("nodes")) {
    for (const Json& adapter : node.at("adapters")) devices.push_back(&adapter);
  }
  for (const Json& device : status.at("switches")) devices.push_back(&device);
  return devices;
}

Table::Row cells(std::initializer_list<Json> values) {
  Table::Row row;
  for (const Json& value : values) row.push_back(text_of(value));
  return row;
}

Json qp_number(const Json& number) {
  return number.is_null() ? number : Json(fmt::format("{:#x}", number.get<std::uint32_t>()));
}

std::string stall_text(const Json& stall) {
  if (stall.is_null()) return "-";
  const std::string time = fmt::format("{:.3f} s", stall.at("seconds").get<double>());
  if (stall.at("withheld")) return time + ", by a fault";
  if (const Json& next = stall.at("waits_for"); !next.is_null())
    return fmt::format("{}, behind {} VL {}", time, text_of(next.at("port")),
                       text_of(next.at("vl")));
  return stall.at("host_is_full") ? time + ", by the receiver" : time;
}

}  // namespace

std::string text_of(const Json& value) {
  if (value.is_null()) return "-";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

Table port_table(const Json& status) {
  Table table{{{"PORT"},
               {"PEER"},
               {"STATE"},
               {"LID", kNumber},
               {"LINK", kName, 4},
               {"SENT", kCount, 1},
               {"RECEIVED", kCount, 3},
               {"BYTES SENT", kCount, 5},
               {"STALLS", kCount, 2}}};
  for (const Json* device : devices_of(status)) {
    for (const Json& port : device->at("ports")) {
      if (port.at("peer").is_null()) continue;
      const Json& counters = port.at("counters");
      table.rows.push_back(cells(
          {port.at("name"), port.at("peer"), port.at("state"), port.at("lid"),
           text_of(port.at("width")) + " " + text_of(port.at("speed")), counters.at("xmit_packets"),
           counters.at("rcv_packets"), counters.at("xmit_bytes"), counters.at("credit_stalls")}));
    }
  }
  return table;
}

Table description_table(const Json& status) {
  Table table{{{"DEVICE"}, {"DESCRIPTION", kProse}}};
  const auto add = [&](const Json& device, const std::string& name, const std::string& usual) {
    if (device.at("description") != usual) table.rows.push_back({name, device.at("description")});
  };
  for (const Json& node : status.at("nodes")) {
    const std::string name = node.at("name");
    for (const Json& adapter : node.at("adapters")) {
      const std::string own = adapter.at("name");
      add(adapter, own == "ibemu0" ? name : fmt::format("{}/{}", name, own),
          fmt::format("{} {}", name, own));
    }
  }
  for (const Json& device : status.at("switches"))
    add(device, device.at("name"), device.at("name"));
  return table;
}

Table trunk_table(const Json& status) {
  Table table{{{"SITE"},
               {"TRUNK"},
               {"PEER"},
               {"MEDIUM", kName, 2},
               {"DISCARDED", kCount, 1},
               {"STATE", kProse}}};
  for (const Json& trunk : status.at("trunks")) {
    std::uint64_t discarded = 0;
    for (const std::uint64_t count : trunk.at("discards")) discarded += count;
    table.rows.push_back(
        cells({trunk.at("site"), trunk.at("port"), trunk.at("peer"), trunk.at("medium"), discarded,
               trunk.at("connected") ? "connected" : "down: " + text_of(trunk.at("cause"))}));
  }
  return table;
}

Table drop_table(const Json& status) {
  Table table{{{"PORT"}, {"DROPPED", kCount}, {"REASON"}}};
  for (const Json* device : devices_of(status)) {
    for (const Json& port : device->at("ports")) {
      for (const auto& [reason, count] : port.at("drops").items())
        table.rows.push_back(cells({port.at("name"), count, reason}));
    }
  }
  return table;
}

Table process_table(const Json& status) {
  Table table{{{"NODE"}, {"ADAPTER"}, {"PID", kNumber}, {"QPS", kNumber}, {"PROGRAM", kProse}}};
  for (const Json& node : status.at("nodes")) {
    for (const Json& adapter : node.at("adapters")) {
      for (const Json& process : adapter.at("processes")) {
        table.rows.push_back(cells({node.at("name"), adapter.at("name"), process.at("pid"),
                                    process.at("queue_pairs"), process.value("program", Json{})}));
      }
    }
  }
  return table;
}

Table queue_pair_table(const Json& processes) {
  Table table{{{"PORT"},
               {"PID", kNumber, 2},
               {"QP"},
               {"TYPE", kName, 1},
               {"STATE"},
               {"PEER LID", kNumber},
               {"PEER QP"},
               {"SENDS", kCount, 3},
               {"RECEIVES", kCount, 4}}};
  for (const Json& process : processes) {
    for (const Json& qp : process.at("queue_pairs")) {
      table.rows.push_back(cells({text_of(process.at("device")) + ":" + text_of(qp.at("port")),
                                  process.at("pid"), qp_number(qp.at("number")), qp.at("type"),
                                  qp.at("state"), qp.at("peer_lid"), qp_number(qp.at("peer_qp")),
                                  qp.at("sends_outstanding"), qp.at("receives_posted")}));
    }
  }
  return table;
}

Table credit_table(const Json& lanes) {
  Table table{{{"PORT"},
               {"PEER", kName, 2},
               {"VL", kNumber},
               {"CREDIT", kNumber},
               {"OF", kNumber, 1},
               {"QUEUED", kNumber},
               {"STALLED", kProse}}};
  for (const Json& lane : lanes) {
    table.rows.push_back(
        cells({lane.at("port"), lane.at("peer"), lane.at("vl"), lane.at("credit"),
               lane.at("full_credit"), lane.at("queued"), stall_text(lane.at("stall"))}));
  }
  return table;
}

}  // namespace ibemu::cli
