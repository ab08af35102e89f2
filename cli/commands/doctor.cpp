#include <cstdlib>

#include "cli/commands/commands.h"
#include "cli/doctor/report.h"
#include "cli/render/table.h"
#include "cli/terminal/output.h"
#include "ipc/control/messages/message.h"

namespace ibemu::cli {
namespace {

Table table_of(const DoctorReport& report) {
  Table table{.columns = {{"CHECK"}, {"RESULT"}, {"FINDING", Column::Kind::kProse}}};
  for (const auto& [check, finding] : report.results) {
    table.rows.push_back({check, std::string{ipc::name_of(finding.level)}, finding.summary});
    if (finding.advice) table.rows.push_back({"", "", *finding.advice});
  }
  return table;
}

}  // namespace

int doctor(const FabricChoice& fabric, const std::optional<std::string>& program, bool json) {
  const DoctorReport report = run_checks(fabric.name, program);
  json ? print_json(json_of(report)) : print_text(render_table(table_of(report), output_width()));
  return report.is_healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace ibemu::cli
