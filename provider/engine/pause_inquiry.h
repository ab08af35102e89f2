#pragma once

#include <map>

#include "link/adapter_client.h"

namespace ibemu::provider {

/// Asks the daemon whether a missing acknowledgement only waits for some process to run.
class PauseInquiry {
 public:
  bool ask(link::AdapterClient& daemon, const Ends& connection);

 private:
  /// Thousands of QPs can time out at once, so those of one peer process share an answer.
  std::map<std::pair<Lid, std::uint32_t>, bool> answers_;
  Instant answered_;
};

}  // namespace ibemu::provider
