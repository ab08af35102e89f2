#include "switchd/kernel/device_files.h"

#include <sys/socket.h>

#include "switchd/control/request.h"

namespace ibemu::switchd {

os::FileDescriptor DeviceFiles::open(Request& request, std::string_view name,
                                     OpenDeviceFile& opener) {
  auto [ours, theirs] = os::socket_pair(SOCK_SEQPACKET);
  ipc::name_device_file(theirs, name);
  Entry entry{.socket = std::make_unique<Socket>(loop_, std::move(ours), request.claim())};
  entry.file = opener(request, name, *entry.socket);
  if (!entry.file) return {};

  const auto place = files_.insert(files_.end(), std::move(entry));
  place->socket->watch().while_readable([this, place] {
    if (receive(*place)) return true;
    files_.erase(place);
    return false;
  });
  return std::move(theirs);
}

bool DeviceFiles::receive(Entry& entry) {
  constexpr int kBatch = 64;
  buffer_.resize(ipc::kMaxDeviceMessage);
  for (int count = 0; count < kBatch; ++count) {
    os::Descriptors descriptors;
    const ssize_t size = os::receive_with(entry.socket->fd(), buffer_, descriptors, MSG_DONTWAIT);
    // A program that closes with messages unread resets the socket, ahead of its own last ones.
    if (size < 0 && errno == ECONNRESET) continue;
    if (size <= 0) return size < 0 && errno == EAGAIN;

    ipc::DeviceCaller caller;
    if (!descriptors.empty()) caller = ipc::DeviceCaller{std::move(descriptors.front())};
    try {
      entry.file->receive(Bytes{buffer_}.first(static_cast<std::size_t>(size)), caller);
    } catch (const std::system_error& failure) {
      caller.refuse(failure.code().value());
    } catch (const std::exception&) {
      caller.refuse(EINVAL);
    }
  }
  return true;
}

}  // namespace ibemu::switchd
