#include "cli/render/faults.h"

#include <fmt/core.h>

#include "cli/render/table.h"
#include "ipc/control/messages/message.h"

namespace ibemu::cli {
namespace {

/// Returns the options as they would be typed, such as "--nth 10 --vl 0".
std::string options_of(const ipc::FaultStatus& fault) {
  std::string text;
  for (const auto& [name, value] : fault.options)
    text += fmt::format("{}--{} {}", text.empty() ? "" : " ", name, value);
  return text;
}

}  // namespace

std::string render_faults(std::span<const ipc::FaultStatus> faults, std::size_t width) {
  if (faults.empty()) return "No faults.\n";
  Table table{{{"NAME"},
               {"KIND"},
               {"TARGET"},
               {"STATE"},
               {"FIRED", Column::Kind::kCount},
               {"OPTIONS", Column::Kind::kProse}}};
  for (const ipc::FaultStatus& fault : faults) {
    table.rows.push_back({fault.name, fault.kind, fault.target, std::string{name_of(fault.state)},
                          std::to_string(fault.fired), options_of(fault)});
  }
  return render_table(std::move(table), width);
}

}  // namespace ibemu::cli
