#pragma once

#include "ipc/control/messages/failures.h"
#include "switchd/diagnosis/correlation/failure.h"

namespace ibemu::switchd::diagnosis {

/// Returns a failure as users get it, in English and with its code.
ipc::FailureRecord describe(const Failure& failure);

}  // namespace ibemu::switchd::diagnosis
