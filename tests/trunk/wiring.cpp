#include "tests/trunk/wiring.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sched.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "os/file_descriptor.h"
#include "tests/trunk/process.h"
#include "trunk/udp/socket_io.h"

namespace ibemu::trunk {
namespace {

constexpr const char* kNearMac = "02:00:00:00:00:01";
constexpr const char* kFarMac = "02:00:00:00:00:02";

void ip_link(std::vector<std::string> words) {
  words.insert(words.begin(), {"ip", "link"});
  if (!Process{words}.wait()) throw std::runtime_error("ip link failed");
}

/// Where the kernel allows it, any user can be root in a namespace.
bool enter_as_user() {
  const uid_t user = geteuid();
  if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) return false;
  std::ofstream{"/proc/self/uid_map"} << fmt::format("0 {} 1", user);
  return true;
}

/// A system may allow the namespace and nothing in it. Only a child can find that out unharmed.
bool can_enter_as_user() {
  return Process{{"sh", "-c", "unshare --map-root-user --net ip link set lo up 2>/dev/null"}}
      .wait();
}

os::FileDescriptor udp_socket() {
  return os::FileDescriptor{os::checked(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket")};
}

}  // namespace

bool has_private_network() {
  static const bool is_private = [] {
    if (unshare(CLONE_NEWNET) != 0 && !(can_enter_as_user() && enter_as_user())) return false;
    ip_link({"set", "lo", "up"});
    return true;
  }();
  return is_private;
}

void set_loopback_mtu(std::size_t mtu) {
  if (has_private_network()) ip_link({"set", "lo", "mtu", std::to_string(mtu)});
}

std::optional<std::string> obstacle_to(Kind kind) {
  const bool is_private = has_private_network();
  if (kind == Kind::kUdpUring) {
    try {
      make_uring_io(udp_socket().get());
    } catch (const std::system_error& error) {
      return fmt::format("io_uring is refused here: {}", error.what());
    }
  }
  if ((kind == Kind::kMemif || kind == Kind::kAfPacket) && IBEMU_HAS_DPDK == 0) {
    return "the DPDK module was not built";
  }
  if (kind == Kind::kAfPacket && !is_private) {
    return "a veth pair needs a network namespace, which this user may not make";
  }
  return std::nullopt;
}

std::string free_udp_address() {
  const os::FileDescriptor probe = udp_socket();
  UdpAddress address{.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
  socklen_t size = address.size();
  os::checked(bind(probe.get(), &address.any, size), "bind");
  os::checked(getsockname(probe.get(), &address.any, &size), "getsockname");
  return fmt::format("127.0.0.1:{}", ntohs(address.v4.sin_port));
}

Wiring::Wiring(Kind kind, std::size_t mtu)
    : near{.kind = kind, .side = Side::kFirst, .mtu = mtu},
      far{.kind = kind, .side = Side::kSecond, .mtu = mtu},
      folder_("/tmp/ibemu-trunk-XXXXXX") {
  os::checked(mkdtemp(folder_.data()) == nullptr ? -1 : 0, "mkdtemp");
  if (kind == Kind::kSharedMemory) {
    near.local = far.local = folder_ + "/trunk";
  } else if (kind == Kind::kMemif) {
    lay_memif();
  } else if (kind == Kind::kAfPacket) {
    lay_veth();
  } else {
    set_loopback_mtu(mtu);
    near.local = far.peer = free_udp_address();
    while (far.local.empty() || far.local == near.local) far.local = near.peer = free_udp_address();
  }
}

Wiring::~Wiring() {
  try {
    if (near.kind == Kind::kAfPacket)
      std::ignore = Process{{"ip", "link", "delete", "near"}}.wait();
    std::filesystem::remove_all(folder_);
  } catch (const std::exception& failure) {
    std::cerr << "cannot remove the wiring: " << failure.what() << '\n';
  }
}

void Wiring::lay_memif() {
  // The socket is abstract, so the folder only makes its name unique.
  const std::string common = fmt::format("net_memif0,bsize=8192,socket={}/memif", folder_);
  near.local = common + ",role=server";
  far.local = common + ",role=client";
}

void Wiring::lay_veth() {
  ip_link({"add", "near", "address", kNearMac, "type", "veth", "peer", "far", "address", kFarMac});
  for (const auto& [plug, name] : {std::pair{&near, "near"}, {&far, "far"}}) {
    // With no address, the kernel sends nothing of its own.
    std::ofstream{fmt::format("/proc/sys/net/ipv6/conf/{}/disable_ipv6", name)} << 1;
    ip_link({"set", name, "mtu", std::to_string(plug->mtu), "up"});
    plug->local = fmt::format("net_af_packet0,iface={},blocksz=16384,framesz=8192", name);
  }
  near.peer = kFarMac;
  far.peer = kNearMac;
}

}  // namespace ibemu::trunk
