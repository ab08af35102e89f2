#include "provider/engine/pause_inquiry.h"

#include <system_error>

#include "link/clock.h"

namespace ibemu::provider {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShelfLife = 2ms;
/// A daemon that takes this long to answer has not been moving packets either.
constexpr Duration kDaemonPause = 10ms;

}  // namespace

bool PauseInquiry::ask(link::AdapterClient& daemon, const Ends& connection) {
  const Instant asked = link::now();
  if (asked - answered_ > kShelfLife) answers_.clear();
  const std::uint32_t block = connection.peer_qp.value / link::AdapterClient::kQpnBlockSize;
  const auto [answer, is_new] = answers_.try_emplace({connection.peer_lid, block}, true);
  if (!is_new) return answer->second;
  try {
    answer->second = daemon.awaits_paused_process(connection) || link::now() - asked > kDaemonPause;
  } catch (const std::system_error&) {
    answer->second = false;  // The daemon has gone, so nothing is worth waiting for.
  }
  if (answers_.size() == 1) answered_ = link::now();
  return answer->second;
}

}  // namespace ibemu::provider
