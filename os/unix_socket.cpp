#include "os/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cassert>
#include <cstring>

namespace ibemu::os {
namespace {

constexpr std::size_t kMaxDescriptors = 8;

struct alignas(cmsghdr) Ancillary : std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> {};

/// A socket's address. It holds only 107 bytes, so a longer path is reached through a descriptor
/// for its directory.
class Address {
 public:
  explicit Address(std::string path) {
    if (path.size() >= sizeof address_.sun_path) {
      const std::size_t slash = path.rfind('/');
      const std::string directory = path.substr(0, slash);
      directory_ =
          FileDescriptor{checked(open(directory.c_str(), O_PATH | O_CLOEXEC), directory.c_str())};
      path = "/proc/self/fd/" + std::to_string(directory_.get()) + path.substr(slash);
    }
    path.copy(address_.sun_path, sizeof address_.sun_path - 1);
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  static constexpr socklen_t kSize = sizeof(sockaddr_un);

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
  FileDescriptor directory_;
};

FileDescriptor stream_socket(int flags) {
  return FileDescriptor{checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "socket")};
}

}  // namespace

std::pair<FileDescriptor, FileDescriptor> socket_pair(int type) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {FileDescriptor{ends[0]}, FileDescriptor{ends[1]}};
}

FileDescriptor listen_at(const std::string& path, mode_t mode) {
  FileDescriptor listener = stream_socket(SOCK_NONBLOCK);
  // The file takes the socket's mode. A later chmod() of the path could meet a link.
  checked(fchmod(listener.get(), mode), path.c_str());
  checked(bind(listener.get(), Address{path}.get(), Address::kSize), path.c_str());
  checked(listen(listener.get(), SOMAXCONN), path.c_str());
  return listener;
}

FileDescriptor connect_to(const std::string& path) {
  if (struct stat entry{}; lstat(path.c_str(), &entry) == 0 && S_ISLNK(entry.st_mode))
    throw std::system_error(ECONNREFUSED, std::generic_category(), path);
  FileDescriptor socket = stream_socket(0);
  const Address address{path};
  checked(TEMP_FAILURE_RETRY(connect(socket.get(), address.get(), Address::kSize)), path.c_str());
  return socket;
}

ucred peer_of(int socket) {
  ucred peer{.pid = 0, .uid = ~uid_t{}, .gid = ~gid_t{}};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

ssize_t send_with(int socket, Bytes bytes, std::span<const FileDescriptor> descriptors, int flags) {
  assert(descriptors.size() <= kMaxDescriptors);
  iovec data{const_cast<std::uint8_t*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  Ancillary ancillary{};
  if (!descriptors.empty()) {
    message.msg_control = ancillary.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size() * sizeof(int));
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(descriptors.size() * sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    for (std::size_t i = 0; i < descriptors.size(); ++i) {
      const int fd = descriptors[i].get();
      std::memcpy(CMSG_DATA(header) + i * sizeof fd, &fd, sizeof fd);
    }
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL));
}

ssize_t receive_with(int socket, MutableBytes buffer, Descriptors& descriptors, int flags) {
  iovec data{buffer.data(), buffer.size()};
  Ancillary ancillary{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = ancillary.data(),
                 .msg_controllen = ancillary.size()};
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));
  const cmsghdr* header = size < 0 ? nullptr : CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return size;
  for (std::size_t offset = 0; CMSG_LEN(offset) < header->cmsg_len; offset += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(header) + offset, sizeof fd);
    descriptors.emplace_back(fd);
  }
  return size;
}

}  // namespace ibemu::os
