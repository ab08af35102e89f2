#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/render/output.h"
#include "cli/render/table.h"
#include "ipc/control/control.h"

namespace ibemu::cli {
namespace {

using ipc::Json;

Json call(const FabricChoice& fabric, std::string_view command, Json arguments = {}) {
  Json reply =
      ipc::ControlClient{ipc::FabricDirectory{fabric.name}}.call(command, std::move(arguments));
  warn_of_missing_sites(reply);
  return reply;
}

std::string options_of(const Json& fault) {
  std::string text;
  for (const auto& [name, value] : fault.at("options").items()) {
    text += fmt::format("{}--{} {}", text.empty() ? "" : " ", name, value.get<std::string>());
  }
  return text;
}

}  // namespace

int fault_add(const FabricChoice& fabric, const FaultRequest& fault) {
  const Json reply =
      call(fabric, "fault_add",
           {{"kind", fault.kind}, {"target", fault.target}, {"options", fault.options}});
  fmt::print("{}\n", printable(reply.at("fault").at("name").get<std::string>()));
  return EXIT_SUCCESS;
}

int fault_list(const FabricChoice& fabric, bool json) {
  const Json reply = call(fabric, "fault_list");
  using enum Column::Kind;
  Table table{{{"NAME"}, {"KIND"}, {"TARGET"}, {"STATE"}, {"FIRED", kCount}, {"OPTIONS", kProse}}};
  for (const Json& fault : reply.at("faults")) {
    table.rows.push_back({fault.at("name"), fault.at("kind"), fault.at("target"), fault.at("state"),
                          fault.at("fired").dump(), options_of(fault)});
  }
  if (json) {
    print_json(reply);
  } else if (table.rows.empty()) {
    fmt::print("No faults.\n");
  } else {
    print_table(std::move(table));
  }
  return EXIT_SUCCESS;
}

int fault_remove(const FabricChoice& fabric, const std::string& name) {
  call(fabric, "fault_remove", {{"name", name}});
  return EXIT_SUCCESS;
}

int fault_clear(const FabricChoice& fabric) {
  call(fabric, "fault_clear");
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
