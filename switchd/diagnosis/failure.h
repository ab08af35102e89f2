#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "ipc/control/control.h"
#include "switchd/base/program.h"
#include "wire/types.h"

namespace ibemu::switchd::diagnosis {

/// One end of a failure. What is not known is empty or zero.
struct Party {
  std::string node;
  std::string port;
  Lid lid;
  Qpn qp;
  std::shared_ptr<const Program> program;

  bool operator==(const Party&) const = default;
};

/// Something that went wrong, and its first cause.
struct Failure {
  using Time = std::chrono::system_clock::time_point;
  enum class Kind : std::uint8_t {
    kCompletion,
    kEvent,
    kFlush,
    kRefusal,
    kMisuse,
    kDrop,
    kStall,
    kCredit,
    kConnection
  };

  Kind kind = Kind::kCompletion;
  Party local;
  Party peer;
  std::string what;
  std::string cause;
  std::optional<unsigned> status;
  std::uint64_t count = 1;
  bool is_intended = false;  ///< A sound program may well provoke it.

  // For the history.
  std::uint64_t id = 0;
  std::optional<std::uint64_t> caused_by;
  Time time = std::chrono::system_clock::now();
  Time last_time = time;

  /// The program that should hear of it. A datagram's sender may be unknown.
  const Program* program() const { return (local.program ? local.program : peer.program).get(); }
  bool concerns(std::string_view run) const;
};

/// As docs/control-protocol.md describes it.
ipc::Json describe(const Failure& failure);

}  // namespace ibemu::switchd::diagnosis
