#include <gtest/gtest.h>

#include <array>
#include <numeric>

#include "transport/memory/memory_access.h"

namespace ibemu::transport {
namespace {

TEST(DirectMemory, WritesJustItsBytesAtEveryLengthAndAlignment) {
  std::array<std::uint8_t, 24> message{};
  std::iota(message.begin(), message.end(), 1);
  for (std::size_t start = 0; start < 8; ++start) {
    for (std::size_t size = 0; size <= message.size(); ++size) {
      alignas(8) std::array<std::uint8_t, 40> memory{};
      auto expected = memory;
      std::copy_n(message.begin(), size, expected.begin() + start);
      const auto address = reinterpret_cast<std::uintptr_t>(&memory[start]);
      ASSERT_TRUE(direct_memory().write(address, Bytes{message}.first(size)));
      ASSERT_EQ(memory, expected) << start << "+" << size;
    }
  }
}

}  // namespace
}  // namespace ibemu::transport
