#include "provider/bypass/offers.h"

#include <sys/socket.h>

#include <system_error>
#include <utility>

#include "os/no_cancellation.h"
#include "os/unix_socket.h"

namespace ibemu::provider {

std::optional<BypassEnd> Offers::take() {
  const os::NoCancellation held_off;
  while (socket_.is_current()) {
    ipc::BypassOffer offer;
    os::Descriptors files;
    const MutableBytes message{reinterpret_cast<std::uint8_t*>(&offer), sizeof offer};
    if (os::receive_with(socket_.fd(), message, files, MSG_DONTWAIT) <= 0) break;
    if (files.size() != ipc::BypassOffer::kDescriptors) continue;
    try {
      return BypassEnd{offer,
                       {files[0], sizeof(ipc::BypassRing)},
                       neighbour_of(offer.neighbour, files[1], std::move(files[2]))};
    } catch (const std::system_error&) {
      continue;
    }
  }
  return std::nullopt;
}

std::shared_ptr<Neighbour> Offers::neighbour_of(std::uint64_t id,
                                                const os::FileDescriptor& presence,
                                                os::FileDescriptor doorbell) {
  std::erase_if(neighbours_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Neighbour> known = neighbours_[id].lock();
  if (!known) neighbours_[id] = known = std::make_shared<Neighbour>(presence, std::move(doorbell));
  return known;
}

void Offers::leave_to_parent() {
  for (const auto& [id, entry] : neighbours_) {
    if (const auto neighbour = entry.lock()) neighbour->leave_to_parent();
  }
}

}  // namespace ibemu::provider
