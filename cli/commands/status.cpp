#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/render/output.h"
#include "cli/render/status_tables.h"
#include "ipc/control/control.h"

namespace ibemu::cli {
namespace {

using ipc::Json;

void print_heading(const Json& status) {
  const Json& fabric = status.at("fabric");
  print_paragraph(fmt::format("Fabric '{}': {}, subnet manager {}, daemon {}",
                              text_of(fabric.at("name")), text_of(fabric.at("topology")),
                              text_of(fabric.at("sm")), text_of(fabric.at("pid"))));
  const auto cut_through = status.find("cut_through");
  if (cut_through == status.end()) return;
  if (cut_through->at("enabled")) {
    print_paragraph("Cut-through is on; lanes in use: " + text_of(cut_through->at("lanes")));
  } else {
    const Json& reason = cut_through->at("reason");
    print_paragraph("Cut-through is off" + (reason.is_null() ? "" : ": " + text_of(reason)));
  }
}

void print_section(Table table, std::string_view if_empty = {}) {
  if (table.rows.empty() && if_empty.empty()) return;
  fmt::print("\n");
  table.rows.empty() ? print_paragraph(if_empty) : print_table(std::move(table));
}

void print_credits(const Json& status) {
  print_section(credit_table(status.at("lanes")), "No VL has been used, so all have full credit.");
  if (!status.value("/cut_through/enabled"_json_pointer, false)) return;
  print_paragraph(
      "Cut-through traffic uses no credit. To see credits move, start the fabric with "
      "--no-cut-through.");
}

void print_tables(const Json& status, const StatusOptions& options) {
  print_heading(status);
  for (const auto tabulate :
       {port_table, description_table, trunk_table, drop_table, process_table}) {
    print_section(tabulate(status));
  }
  if (options.queue_pairs) print_section(queue_pair_table(status.at("processes")), "No QPs.");
  if (options.credits) print_credits(status);
  for (const Json& warning : status.at("warnings")) {
    fmt::print("\n");
    print_paragraph("Warning: " + text_of(warning));
  }
}

}  // namespace

int status(const FabricChoice& fabric, const StatusOptions& options, bool json) {
  ipc::ControlClient daemon{ipc::FabricDirectory{fabric.name}};
  Json reply = daemon.call("status");
  warn_of_missing_sites(reply);
  if (options.queue_pairs) reply["processes"] = daemon.call("queue_pairs").at("processes");
  if (options.credits) reply["lanes"] = daemon.call("credits").at("lanes");
  json ? print_json(reply) : print_tables(reply, options);
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
