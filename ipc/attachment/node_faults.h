// The faults on a node's verbs, as the daemon publishes them to the node's processes.
#pragma once

#include <array>
#include <string_view>

#include "wire/chance.h"
#include "wire/types.h"
#include "wire/verb.h"

namespace ibemu::ipc {

/// A text in shared memory. What does not fit is cut off.
class ShortText {
 public:
  ShortText() = default;
  explicit ShortText(std::string_view text) { text.copy(letters_.data(), letters_.size()); }

  std::string_view view() const { return {letters_.begin(), std::ranges::find(letters_, '\0')}; }

 private:
  std::array<char, 128> letters_{};
};

struct NodeFault {
  /// A process carries out a kQpError once, when it first sees it.
  enum class Kind : std::uint8_t {
    kNone,
    kVerbError,
    kQpError,
    kCompletionDelay,
    kCompletionShuffle
  };

  Kind kind = Kind::kNone;
  std::uint32_t id = 0;  ///< No other fault of the fabric has had it.
  ShortText name;
  std::uint64_t seed = 0;
  Odds odds;
  Delay delay;
  VerbId verb;
  int error = 0;
  std::optional<Qpn> qp;
};

struct NodeFaults {
  static constexpr std::size_t kSlots = 16;

  std::array<NodeFault, kSlots> slots;
  ShortText fatal;  ///< Why the adapter has failed for this process, if it has.
};

}  // namespace ibemu::ipc
