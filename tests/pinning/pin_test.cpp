// Pins by themselves. pinned_regions_test.cpp has what each call does to a region.
#include "provider/pinning/pin.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <deque>
#include <fstream>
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

std::ptrdiff_t count_mappings() {
  std::ifstream maps{"/proc/self/maps"};
  return std::count(std::istreambuf_iterator<char>{maps}, {}, '\n');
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
  auto* pages = static_cast<char*>(mmap(nullptr, 2 * kPageSize, kReadWrite, kAnonymous, -1, 0));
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

TEST(Pins, KeepManyPiecesInFewMappings) {
  constexpr std::ptrdiff_t kCount = 2000;
  const std::ptrdiff_t mappings_before = count_mappings();
  char* page = map_filled(kPageSize, 0);
  std::deque<Pin> pins;
  for (std::ptrdiff_t index = 0; index < kCount; ++index) {
    pins.emplace_back(range_of(page, 1));
    map_filled(kPageSize, static_cast<char>(index + 1), page);
  }
  for (std::ptrdiff_t index = 0; index < kCount; ++index)
    ASSERT_EQ(byte_of(pins[index], page), static_cast<char>(index));
  EXPECT_LT(count_mappings() - mappings_before, kCount / 10);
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
  handled = 0;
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

TEST(Pins, OfSeveralThreadsAreNotMixedUpWhenAddressesAreReused) {
  std::array<std::jthread, 4> threads;
  for (char fill = 1; std::jthread & thread : threads) {
    thread = std::jthread{[fill] {
      for (int round = 0; round < 1000; ++round) {
        auto* page = static_cast<char*>(mmap(nullptr, kPageSize, kReadWrite, kAnonymous, -1, 0));
        page[0] = fill;
        Pin pin{range_of(page, 1)};
        ASSERT_EQ(place_of(pin, page), address_of(page));
        munmap(page, kPageSize);
        ASSERT_EQ(byte_of(pin, page), fill);
      }
    }};
    ++fill;
  }
}

// fork() waits until no adapter is accessing a region, but _Fork() and clone() do not.
TEST(Pins, WorkInAChildThatWasForkedWhileAnotherThreadAccessedThem) {
  char* page = map_filled(kPageSize, kOld);
  Pin pin{range_of(page, 1)};
  std::atomic<bool> has_begun = false;
  const std::jthread adapter{[&](const std::stop_token& stop) {
    const Pin::Access access{pin};
    has_begun = true;
    while (!stop.stop_requested()) std::this_thread::yield();
  }};
  while (!has_begun) std::this_thread::yield();
  const pid_t child = _Fork();
  if (child == 0) _exit(munmap(page, kPageSize) == 0 && byte_of(pin, page) == kOld ? 0 : 1);
  EXPECT_EQ(exit_status_of(child), 0);
}

TEST(Pins, WorkInAChildThatWasForkedWhileAnotherThreadChangedThem) {
  ASSERT_TRUE(keeps_an_unmapped_page());
  const std::jthread worker{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_TRUE(keeps_an_unmapped_page());
  }};
  for (int round = 0; round < 50; ++round) {
    const pid_t child = fork();
    if (child == 0) _exit(keeps_an_unmapped_page() ? 0 : 1);
    ASSERT_EQ(exit_status_of(child), 0);
  }
}

}  // namespace
}  // namespace ibemu::test
