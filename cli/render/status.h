#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "ipc/control/messages/devices.h"
#include "ipc/control/messages/status.h"

namespace ibemu::cli {

/// All that `ibemu status` shows. The two lists are there only if the user has asked for them.
struct StatusPage {
  ipc::StatusReply status;
  std::optional<std::vector<ipc::ProcessQueuePairs>> queue_pairs;
  std::optional<std::vector<ipc::VirtualLaneStatus>> credits;
};

/// Returns the heading, tables and warnings of `ibemu status`, in lines of at most `width` columns.
std::string render_status(const StatusPage& page, std::size_t width);

}  // namespace ibemu::cli
