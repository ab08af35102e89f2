#include "switchd/why/watchers.h"

#include <sys/socket.h>

#include <nlohmann/json.hpp>

namespace ibemu::switchd::why {

link::FileDescriptor Watchers::add(std::string run, Quotas::Claim claim) {
  auto [ours, theirs] = link::socket_pair(SOCK_SEQPACKET);
  const auto watcher = watchers_.insert(
      watchers_.end(),
      {std::make_unique<Socket>(loop_, std::move(ours), std::move(claim)), std::move(run)});
  watcher->socket->watch().while_readable([this, watcher] {
    std::uint8_t byte = 0;
    if (recv(watcher->socket->fd(), &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN) return true;
    watchers_.erase(watcher);
    return false;
  });
  return std::move(theirs);
}

void Watchers::announce(const Failure& failure) {
  const Program* program = failure.program();
  for (Watcher& watcher : watchers_) {
    if (failure.kind == Failure::Kind::kMisuse && program->is_under(watcher.run)) ++watcher.misuses;
    const bool is_its_own =
        watcher.run.empty() || (program != nullptr && program->is_directly_under(watcher.run));
    // One that has fallen behind can ask for the history.
    if (is_its_own && watcher.socket->queued() == 0)
      watcher.socket->send(bytes_of(link::line_of(describe(failure))));
  }
}

std::uint64_t Watchers::misuses(std::string_view run) const {
  const auto found = std::ranges::find(watchers_, run, &Watcher::run);
  return found != watchers_.end() ? found->misuses : 0;
}

}  // namespace ibemu::switchd::why
