// libFuzzer's entry points, for the one target that is linked with them.
#include <cstdlib>
#include <fstream>

#include "tests/fuzz/target.h"

using ibemu::fuzz::targets;

// NOLINTBEGIN(readability-identifier-naming)

/// Writes the target's seeds into the folder that $IBEMU_FUZZ_CORPUS names, if any.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* const corpus = std::getenv("IBEMU_FUZZ_CORPUS");
  if (corpus == nullptr) return 0;
  for (unsigned count = 0; const auto& seed : targets().front().seeds()) {
    std::ofstream file{std::string{corpus} + "/seed-" + std::to_string(++count), std::ios::binary};
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << ibemu::fuzz::text_of(seed) << std::flush;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  targets().front().run({data, size});
  return 0;
}

// NOLINTEND(readability-identifier-naming)
