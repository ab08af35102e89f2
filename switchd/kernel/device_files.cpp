#include "switchd/kernel/device_files.h"

#include <sys/socket.h>

#include "os/error.h"
#include "switchd/kernel/rdma_cm/file.h"
#include "switchd/kernel/umad/umad_file.h"
#include "topology/text.h"

namespace ibemu::switchd {

/// Each of these files is also listed by sysfs.cpp, and has an entry in provider/shim/devices.cpp.
std::unique_ptr<DeviceFile> DeviceFiles::make(const DeviceOpening& opening, Socket& socket) {
  if (opening.name.starts_with("umad")) return open_umad(fabric_, opening, socket);
  if (opening.name.starts_with("issm")) return open_issm(fabric_, opening);
  if (opening.name.starts_with("rdma_cm")) return rdma_cm::open(rdma_cm_, opening, socket);
  throw os::Error(ENOENT, "there is no device file " + quote(opening.name));
}

os::FileDescriptor DeviceFiles::open(const DeviceOpening& opening, Quotas::Claim claim) {
  auto [ours, theirs] = os::socket_pair(SOCK_SEQPACKET);
  Entry entry{.socket = std::make_unique<Socket>(loop_, std::move(ours), std::move(claim))};
  entry.file = make(opening, *entry.socket);
  if (!entry.file) return {};

  ipc::name_device_file(theirs, opening.name);
  const auto place = files_.insert(files_.end(), std::move(entry));
  place->socket->watch().while_readable([this, place] {
    if (receive(*place)) return true;
    files_.erase(place);
    return false;
  });
  return std::move(theirs);
}

bool DeviceFiles::receive(Entry& entry) {
  constexpr int kMessagesPerTurn = 64;
  buffer_.resize(ipc::kMaxDeviceMessage);
  for (int count = 0; count < kMessagesPerTurn; ++count) {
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
