#pragma once

#include "ipc/control/messages/timeline.h"
#include "switchd/reports/timeline.h"

namespace ibemu::switchd::commands {

/// Answers the command timeline, with a line for people beside the fields of each event.
ipc::TimelineReply timeline(const Timeline& timeline);

}  // namespace ibemu::switchd::commands
