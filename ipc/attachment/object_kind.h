#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ibemu::ipc {

/// What a program can create on a device. An object uses only objects of later kinds.
enum class ObjectKind : std::uint8_t {
  kMw,
  kQp,
  kAh,
  kSrq,
  kMr,
  kCq,
  kXrcd,
  kDm,
  kParentDomain,
  kTd,
  kPd
};

inline constexpr auto kObjectNames = std::to_array<std::string_view>(
    {"MW", "QP", "AH", "SRQ", "MR", "CQ", "XRC domain", "DM", "parent domain", "TD", "PD"});

}  // namespace ibemu::ipc
