#include "provider/pinning/call_sites.h"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <string>
#include <thread>

#include "provider/pinning/pin.h"
#include "tests/pinning/pages.h"

namespace ibemu::test {
namespace {

// munmap(2) as a function that returns the kernel's result.
#ifdef __x86_64__
constexpr std::array<std::uint8_t, 8> kUnmapCode{0xB8, SYS_munmap, 0, 0, 0, 0x0F, 0x05, 0xC3};
#else
constexpr std::array<std::uint32_t, 3> kUnmapCode{0xD2800008 | SYS_munmap << 5, 0xD4000001,
                                                  0xD65F03C0};
#endif

TEST(CallSites, AreDivertedAtAnyPlaceInACacheLineWhileAThreadRunsThem) {
  for (std::size_t offset = 0; offset < 64; offset += sizeof kUnmapCode[0]) {
    char* code = map_filled(2 * kPageSize, 0);
    std::memcpy(code + offset, kUnmapCode.data(), sizeof kUnmapCode);
    __builtin___clear_cache(code, code + kPageSize);
    ASSERT_EQ(mprotect(code, 2 * kPageSize, PROT_READ | PROT_EXEC), 0);
    const auto unmap = reinterpret_cast<long (*)(void*, std::size_t)>(code + offset);
    const pinning::Range function{address_of(code), address_of(code) + kPageSize};
    std::atomic<bool> is_running = false;
    const std::jthread caller{[&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        ASSERT_EQ(unmap(nullptr, 0), -EINVAL);
        is_running = true;
      }
    }};
    while (!is_running) std::this_thread::yield();

    pinning::divert_call_site(pinning::find_call_site(function).value(), function.end);

    EXPECT_FALSE(pinning::find_call_site(function));
    char* page = map_filled(kPageSize, kOld);
    pinning::Pin pin{pinning::pages_of(address_of(page), 1)};
    EXPECT_EQ(unmap(page, kPageSize), 0);
    EXPECT_FALSE(pinning::Pin::Access{pin}.is_as_pinned());
  }
}

/// Overwrites code in the C library, as the memory hooks of libfabric do when they come and go.
void patch(char* code, const std::string& bytes) {
  const pinning::Range pages = pinning::pages_of(address_of(code), bytes.size());
  auto* start = reinterpret_cast<void*>(pages.start);
  ASSERT_EQ(mprotect(start, pages.size(), kReadWrite | PROT_EXEC), 0);
  std::ranges::copy(bytes, code);
  __builtin___clear_cache(code, code + bytes.size());
  ASSERT_EQ(mprotect(start, pages.size(), PROT_READ | PROT_EXEC), 0);
}

TEST(CallSites, AreDivertedAgainWhenAnotherLibraryPutsBackTheOriginalCode) {
  auto* code = static_cast<char*>(dlsym(dlopen("libc.so.6", RTLD_NOW), "munmap"));
  Dl_info libc{};
  ASSERT_NE(dladdr(code, &libc), 0);
  std::string original(32, '\0');
  std::ifstream{libc.dli_fname}
      .seekg(code - static_cast<char*>(libc.dli_fbase))
      .read(original.data(), std::ssize(original));
  char* page = map_filled(kPageSize, kOld);
  pinning::Pin pin{pinning::pages_of(address_of(page), 1)};
  ASSERT_NE(std::string(code, original.size()), original);

  patch(code, original);

  munmap(page, kPageSize);
  EXPECT_FALSE(pinning::Pin::Access{pin}.is_as_pinned());
}

}  // namespace
}  // namespace ibemu::test
