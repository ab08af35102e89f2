#include "trunk/udp/udp_socket.h"

#include <fmt/format.h>
#include <netinet/udp.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "trunk/base/medium.h"

namespace ibemu::trunk {
namespace {

/// An upper bound on each of the two records that the kernel keeps with a datagram.
constexpr std::size_t kBookkeeping = 512;
constexpr std::size_t kRoomForReports = 32 << 10;
/// This is well below the default of net.core.netdev_max_backlog, which is 1000.
constexpr std::size_t kLargestWindow = 512;

int set_option(const os::FileDescriptor& socket, int level, int name, int value) {
  return setsockopt(socket.get(), level, name, &value, sizeof value);
}

os::FileDescriptor bind_to(const UdpAddress& local, std::size_t buffer_size) {
  os::FileDescriptor fd{
      os::checked(socket(local.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket")};
  // This forbids fragments, and ignores the MTU in an ICMP message, which anyone could forge.
  if (local.family() == AF_INET) {
    os::checked(set_option(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE), "IP_MTU_DISCOVER");
  } else {
    os::checked(set_option(fd, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE),
                "IPV6_MTU_DISCOVER");
    os::checked(set_option(fd, SOL_IPV6, IPV6_V6ONLY, 1), "IPV6_V6ONLY");
  }
  const int size = static_cast<int>(std::min<std::size_t>(buffer_size, INT_MAX));
  os::checked(set_option(fd, SOL_SOCKET, SO_RCVBUF, size), "SO_RCVBUF");
  os::checked(set_option(fd, SOL_SOCKET, SO_SNDBUF, size), "SO_SNDBUF");
  set_option(fd, SOL_UDP, UDP_GRO, 1);  // Without it, datagrams just come one by one.
  os::checked(bind(fd.get(), &local.any, local.size()), "bind");
  return fd;
}

}  // namespace

UdpSocket::UdpSocket(const UdpAddress& local, const UdpSettings& settings, const WatchSet& watched)
    : local_(local),
      socket_(bind_to(local, settings.socket_buffer)),
      io_(choose_io(settings.use_io_uring)),
      watch_(watched, io_->descriptor()) {}

std::unique_ptr<SocketIo> UdpSocket::choose_io(bool use_io_uring) {
  io_name_ = use_io_uring ? "io_uring" : "socket calls";
  try {
    if (use_io_uring) return make_uring_io(socket_.get());
  } catch (const std::system_error& refusal) {
    io_name_ = fmt::format("socket calls; {}", refusal.what());
  }
  return make_plain_io(socket_.get());
}

bool UdpSocket::can_segment() const { return set_option(socket_, SOL_UDP, UDP_SEGMENT, 0) == 0; }

/// The kernel charges a socket for a datagram's whole allocation, and is slow to refund up to a
/// quarter of the buffer.
std::uint32_t UdpSocket::window(std::size_t datagram_size) const {
  int granted = 0;
  socklen_t size = sizeof granted;
  os::checked(getsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUF, &granted, &size), "SO_RCVBUF");
  const std::size_t usable = static_cast<std::size_t>(granted) / 4 * 3;
  const std::size_t charge = std::bit_ceil(datagram_size + kBookkeeping) + kBookkeeping;
  return std::clamp<std::size_t>((usable - std::min(usable, kRoomForReports)) / charge,
                                 Capacity::kMinWindow, kLargestWindow);
}

}  // namespace ibemu::trunk
