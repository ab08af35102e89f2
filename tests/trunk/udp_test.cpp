// What is particular to UDP.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <thread>

#include "os/file_descriptor.h"
#include "tests/trunk/link_fixture.h"
#include "trunk/udp/udp_medium.h"

namespace ibemu::trunk {
namespace {

UdpAddress address_of(const std::string& text) {
  return parse_numeric(HostAndPort::parse(text))->front();
}

os::FileDescriptor bound_to(const std::string& text) {
  const UdpAddress address = address_of(text);
  os::FileDescriptor fd{
      os::checked(socket(address.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket")};
  os::checked(bind(fd.get(), &address.any, address.size()), "bind");
  return fd;
}

void send_text(const os::FileDescriptor& from, const std::string& to, std::string_view text) {
  const UdpAddress address = address_of(to);
  os::checked(sendto(from.get(), text.data(), text.size(), 0, &address.any, address.size()),
              "sendto");
}

std::string with_host(const std::string& host, const std::string& address) {
  return host + address.substr(address.rfind(':'));
}

/// As a container's profile does, but for this thread alone.
bool refuse_io_uring() {
  auto steps = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  });
  const sock_fprog program{steps.size(), steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

struct TrunkUdp : LinkFixture, testing::WithParamInterface<Kind> {
  void SetUp() override { lay(GetParam()); }
  UdpSettings settings() const { return std::get<UdpSettings>(wiring->near.settings()); }
};

TEST_P(TrunkUdp, WhatAStrangerSendsIsCountedAndDropped) {
  ASSERT_TRUE(connect());
  send_text(bound_to(free_udp_address()), wiring->near.local, "from another port");
  send_text(bound_to(with_host("127.0.0.2", wiring->far.local)), wiring->near.local, "or host");
  ASSERT_TRUE(until([&] { return discarded(Discard::kForeign) == 2; }));
  EXPECT_EQ(discarded(Discard::kMalformed), 0);
  EXPECT_TRUE(echoes(10));
}

TEST_P(TrunkUdp, NonsenseFromThePeersAddressIsCountedAndDropped) {
  open();
  for (const std::size_t size : {0, 3, 1000, 60'000}) {
    send_text(bound_to(wiring->far.local), wiring->near.local, std::string(size, 'x'));
  }
  ASSERT_TRUE(until([&] { return discarded(Discard::kMalformed) == 4; }));
  EXPECT_TRUE(connect());
}

TEST_P(TrunkUdp, BindsOnlyTheAddressThatItIsGiven) {
  open();
  EXPECT_THROW(bound_to(wiring->near.local), std::system_error);
  EXPECT_NO_THROW(bound_to(with_host("127.0.0.2", wiring->near.local)));
}

TEST_P(TrunkUdp, AnAddressInUseIsReportedAndTakenOnceItIsFree) {
  os::FileDescriptor squatter = bound_to(wiring->near.local);
  open();
  ASSERT_TRUE(cause_becomes("Address already in use"));
  squatter = {};
  EXPECT_TRUE(connect());
}

TEST_P(TrunkUdp, WorksOverIpv6) {
  wiring->near.local = wiring->far.peer = with_host("[::1]", wiring->near.local);
  wiring->far.local = wiring->near.peer = with_host("[::1]", wiring->far.local);
  try {
    bound_to(wiring->near.local);
  } catch (const std::system_error& error) {
    GTEST_SKIP() << "loopback has no IPv6: " << error.what();
  }
  ASSERT_TRUE(connect());
  EXPECT_TRUE(echoes(1000));
}

TEST_P(TrunkUdp, AnMtuThatTheNetworkCannotCarryIsReported) {
  if (!has_private_network()) GTEST_SKIP() << "setting loopback's MTU needs a network namespace";
  wiring->near.mtu = wiring->far.mtu = 9000;
  open();
  far.emplace(wiring->far);
  EXPECT_TRUE(cause_becomes("with an MTU of 9000: Message too long"));
  EXPECT_EQ(heard.ups, 0);
}

TEST_P(TrunkUdp, TheWindowFitsTheUsualSmallSocketBuffer) {
  UdpSettings small = settings();
  small.socket_buffer = 212'992;
  open(small);
  ASSERT_TRUE(connect());
  EXPECT_TRUE(echoes(5000));
}

TEST_P(TrunkUdp, APeersNameIsLookedUpUntilItIsFound) {
  const auto is_known = std::make_shared<std::atomic<bool>>(false);
  UdpSettings named = settings();
  named.peer = with_host("spine1", named.peer);
  const LookUp find = [is_known](const HostAndPort& name) -> Addresses {
    if (!*is_known) return tl::unexpected{"cannot find " + name.host};
    return parse_numeric({"127.0.0.1", name.port});
  };
  trunk = std::make_unique<Trunk>(wiring->near.identity(), &test_key(), fill_at_random,
                                  make_medium(named, find), heard);
  ASSERT_TRUE(cause_becomes("cannot find spine1"));
  *is_known = true;
  EXPECT_TRUE(connect());
}

INSTANTIATE_TEST_SUITE_P(Modes, TrunkUdp, testing::Values(Kind::kUdpUring, Kind::kUdpPlain),
                         [](const auto& each) {
                           return each.param == Kind::kUdpUring ? "Uring" : "Plain";
                         });

struct TrunkUdpFallback : LinkFixture {
  void SetUp() override { lay(Kind::kUdpPlain); }
};

TEST_F(TrunkUdpFallback, SocketCallsTakeOverWhereIoUringIsRefused) {
  far.emplace(wiring->far);
  wiring->near.kind = Kind::kUdpUring;
  std::thread{[&] {
    if (!refuse_io_uring()) GTEST_SKIP() << "this kernel has no seccomp filters";
    ASSERT_TRUE(connect());
    EXPECT_EQ(trunk->status().medium,
              "udp (socket calls; io_uring_setup: Operation not permitted)");
    EXPECT_TRUE(echoes(1000));
    trunk.reset();
  }}.join();
}

TEST(TrunkUdpSettings, BadAddressesAndMtusAreRefused) {
  for (const char* text : {"", "host", "host:", ":1", "host:0", "host:65536", "host:1x", "::1:1"}) {
    EXPECT_THROW(HostAndPort::parse(text), std::invalid_argument) << text;
  }
  EXPECT_EQ(HostAndPort::parse("[::1]:4791").text(), "[::1]:4791");
  EXPECT_THROW(open_medium(UdpSettings{.local = "127.0.0.1:1", .peer = "127.0.0.1:2", .mtu = 575}),
               std::invalid_argument);
}

}  // namespace
}  // namespace ibemu::trunk
