// Pins by themselves. pinned_regions_test.cpp has what each call does to a region.
#include "provider/pinning/pin.h"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <optional>
#include <thread>

#include "tests/pinning/pages.h"

namespace ibemu::test {
namespace {

using pinning::Pin;

pinning::Range range_of(const char* first, std::size_t pages) {
  return pinning::pages_of(address_of(first), pages * kPageSize);
}

std::uint64_t place_of(Pin& pin, const char* byte) {
  return Pin::Access{pin}.locate(address_of(byte)).pages.start;
}

char byte_of(Pin& pin, const char* byte) {
  const Pin::Access access{pin};
  return *reinterpret_cast<const char*>(access.locate(address_of(byte)).pages.start);
}

bool keeps_an_unmapped_page() {
  char* page = map_filled(kPageSize, kOld);
  Pin pin{range_of(page, 1)};
  return munmap(page, kPageSize) == 0 && byte_of(pin, page) == kOld;
}

TEST(Pins, ReleaseEachDroppedPageWithItsLastPin) {
  char* pages = map_filled(3 * kPageSize, kOld);
  std::optional<Pin> all{std::in_place, range_of(pages, 3)};
  std::optional<Pin> middle{std::in_place, range_of(pages + kPageSize, 1)};
  munmap(pages, 3 * kPageSize);
  const std::uint64_t kept = place_of(*all, pages);
  EXPECT_EQ(place_of(*middle, pages + kPageSize), kept + kPageSize);

  all.reset();
  EXPECT_FALSE(is_mapped(kept));
  EXPECT_TRUE(is_mapped(kept + kPageSize));
  EXPECT_FALSE(is_mapped(kept + 2 * kPageSize));
  middle.reset();
  EXPECT_FALSE(is_mapped(kept + kPageSize));
}

TEST(Pins, LeaveAnUnmappedAddressFree) {
  char* pages = map_filled(2 * kPageSize, kOld);
  const Pin pin{range_of(pages, 2)};
  munmap(pages, kPageSize);
  munmap(pages + kPageSize, kPageSize);
  EXPECT_FALSE(is_mapped(address_of(pages)));
  EXPECT_FALSE(is_mapped(address_of(pages + kPageSize)));
}

TEST(Pins, AreAsPinnedAgainOnceTheirProtectionIsRestored) {
  char* pages = map_filled(3 * kPageSize, kOld);
  Pin pin{range_of(pages, 3)};
  mprotect(pages + kPageSize, kPageSize, PROT_NONE);
  EXPECT_FALSE(Pin::Access{pin}.is_as_pinned());
  mprotect(pages, 3 * kPageSize, kReadWrite);
  EXPECT_TRUE(Pin::Access{pin}.is_as_pinned());
}

TEST(Pins, KeepMorePiecesThanAProcessMayHaveMappings) {
  constexpr std::size_t kCount = 70'000;
  char* page = map_filled(kPageSize, 0);
  std::deque<Pin> pins;
  for (std::size_t index = 0; index < kCount; ++index) {
    pins.emplace_back(range_of(page, 1));
    map_filled(kPageSize, static_cast<char>(index + 1), page);
  }
  for (std::size_t index = 0; index < kCount; ++index)
    ASSERT_EQ(byte_of(pins[index], page), static_cast<char>(index));
}

TEST(Pins, KeepPagesThatGoInTheMiddleOfAnAccessByTheSameThread) {
  char* pages = map_filled(2 * kPageSize, kOld);
  std::optional<Pin> pin{std::in_place, range_of(pages, 1)};
  {
    const Pin::Access interrupted{*pin};
    EXPECT_EQ(munmap(pages, 2 * kPageSize), 0);  // As a signal handler might.
    EXPECT_EQ(pages[0], kOld);
  }
  EXPECT_FALSE(is_mapped(address_of(pages + kPageSize)));
  pin.reset();
  EXPECT_FALSE(is_mapped(address_of(pages)));
}

TEST(Pins, LetAnInterruptedAccessUnpinWhileAnotherThreadWaitsToUnmap) {
  char* page = map_filled(kPageSize, kOld);
  Pin pin{range_of(page, 1)};
  std::atomic<bool> has_begun = false;
  std::jthread unmapper;
  {
    const Pin::Access interrupted{pin};
    unmapper = std::jthread{[&] {
      has_begun = true;
      munmap(page, kPageSize);
    }};
    while (!has_begun) std::this_thread::yield();
    for (int round = 0; round < 20; ++round) {
      const Pin another{range_of(page, 1)};
      std::this_thread::yield();
    }
    EXPECT_EQ(page[0], kOld);
  }
  unmapper.join();
  EXPECT_EQ(byte_of(pin, page), kOld);
}

TEST(Pins, WorkInASignalHandlerThatInterruptsTheirOwnCode) {
  static std::atomic<int> handled;
  static std::atomic<int> failed;
  ASSERT_TRUE(keeps_an_unmapped_page());
  const auto old_handler = std::signal(SIGUSR1, [](int) {
    if (!keeps_an_unmapped_page()) ++failed;
    ++handled;
  });
  std::jthread worker{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_TRUE(keeps_an_unmapped_page());
  }};
  for (int sent = 0; sent < 200; ++sent) {
    pthread_kill(worker.native_handle(), SIGUSR1);
    while (handled == sent) std::this_thread::sleep_for(std::chrono::microseconds{50});
  }
  worker = {};
  std::signal(SIGUSR1, old_handler);
  EXPECT_EQ(failed, 0);
}

TEST(Pins, WorkInAChildThatWasForkedWhileAnotherThreadChangedThem) {
  ASSERT_TRUE(keeps_an_unmapped_page());
  const std::jthread worker{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_TRUE(keeps_an_unmapped_page());
  }};
  for (int round = 0; round < 50; ++round) {
    const pid_t child = fork();
    if (child == 0) _exit(keeps_an_unmapped_page() ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace ibemu::test
