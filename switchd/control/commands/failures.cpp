#include "switchd/control/commands/failures.h"

#include "os/clock.h"

namespace ibemu::switchd::commands {
namespace {

/// Stuck credit has no program of its own, and so concerns every run.
std::vector<ipc::FailureRecord> records_of(const auto& failures, std::string_view run) {
  std::vector<ipc::FailureRecord> records;
  for (const diagnosis::Failure& failure : failures) {
    if (failure.concerns(run) || failure.kind == diagnosis::Failure::Kind::kCredit)
      records.push_back(describe(failure));
  }
  return records;
}

}  // namespace

ipc::WhyReply FailureCommands::why(const ipc::WhyRequest& request) {
  forwarder_.flush();
  ipc::WhyReply reply{.fabric = fabric_name_,
                      .failures = records_of(history_.failures(), request.run),
                      .stuck = records_of(monitor_.stuck(os::now()), request.run)};
  if (!request.run.empty()) reply.misuses = watchers_.misuses(request.run);
  return reply;
}

ipc::TakeHeldBackReply FailureCommands::take_held_back(const ipc::TakeHeldBackRequest& request) {
  forwarder_.flush();
  return {records_of(watchers_.take_held_back(request.run), "")};
}

}  // namespace ibemu::switchd::commands
