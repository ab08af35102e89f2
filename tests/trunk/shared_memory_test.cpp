// What is particular to shared memory.
#include <sys/mman.h>
#include <sys/socket.h>

#include "os/clock.h"
#include "os/unix_socket.h"
#include "tests/trunk/link_fixture.h"

namespace ibemu::trunk {
namespace {

struct TrunkSharedMemory : LinkFixture {
  void SetUp() override { lay(Kind::kSharedMemory); }
};

TEST_F(TrunkSharedMemory, AThirdEndIsTurnedAway) {
  ASSERT_TRUE(connect());
  const os::FileDescriptor third = os::connect_to(wiring->near.local);
  ASSERT_TRUE(until([&] { return discarded(Discard::kForeign) == 1; }));
  char byte = 0;
  EXPECT_EQ(recv(third.get(), &byte, 1, MSG_DONTWAIT), 0);
  EXPECT_TRUE(echoes(10));
  EXPECT_EQ(trunk->status().downs, 0);
}

TEST_F(TrunkSharedMemory, AnEndThatIsOpenCannotBeOpenedAgain) {
  ASSERT_TRUE(connect());
  for (const Plug& twin : {wiring->near, wiring->far}) {
    EXPECT_THAT([&] { open_medium(twin.settings()); },
                testing::ThrowsMessage<std::system_error>(testing::HasSubstr("holds this end")));
  }
  EXPECT_TRUE(echoes(10));
}

TEST_F(TrunkSharedMemory, TheEndThatCallsWaitsForTheOtherAndOutlivesIt) {
  std::swap(wiring->near, wiring->far);
  open();
  trunk->poll(os::now());
  EXPECT_EQ(trunk->status().cause, "nothing has been heard from the peer");
  ASSERT_TRUE(connect());
  far.reset();
  ASSERT_TRUE(until([&] { return !trunk->is_up(); }));
  EXPECT_TRUE(connect());
}

TEST_F(TrunkSharedMemory, MemoryThatCouldShrinkIsRefused) {
  std::swap(wiring->near, wiring->far);
  const os::FileDescriptor listener = os::listen_at(wiring->near.local);
  open();
  os::FileDescriptor guest;
  ASSERT_TRUE(until([&] {
    guest = os::FileDescriptor{accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    return static_cast<bool>(guest);
  }));
  const os::FileDescriptor memory{memfd_create("unsealed", MFD_CLOEXEC)};
  ASSERT_EQ(os::send_with(guest.get(), bytes_of("m"), {&memory, 1}, 0), 1);
  EXPECT_TRUE(cause_becomes("no sealed memory"));
  EXPECT_EQ(discarded(Discard::kMalformed), 1);
}

TEST_F(TrunkSharedMemory, AMissingFolderIsAnError) {
  EXPECT_THROW(open(SharedMemorySettings{wiring->near.local + "/missing/trunk"}),
               std::system_error);
}

}  // namespace
}  // namespace ibemu::trunk
