// What passes over an open of /dev/infiniband/umadN. See ipc/devices/device_file.h.
//
// The program's ioctls and writes are calls. Each is a UmadCall, followed by the structure or the
// bytes that Linux would have been given. The daemon posts each received MAD in Linux's format. If
// one is too long for a message, it posts the start, with a file attached that holds the whole.
#pragma once

#include <cstdint>

#include "ipc/devices/device_file.h"

namespace ibemu::ipc {

/// The header of each call on a umad file.
struct UmadCall {
  enum class Kind : std::uint32_t {
    /// An ib_user_mad_reg_req2 follows. The answer is the agent's ID, in one byte.
    kRegister,
    /// This is kRegister from the newer ioctl, which implies kEnablePKey.
    kRegisterWithPKeys,
    kUnregister,
    kEnablePKey,
    kWritePart,  ///< More of the same write follows, and a kWrite ends it.
    kWrite,
  };

  Kind kind{};
  /// The calling thread, which keeps the parts of concurrent writes apart.
  std::uint32_t thread = 0;
  std::uint64_t offset = 0;  ///< The offset of this part within its write.
};

inline constexpr std::size_t kMaxUmadPart = kMaxDeviceMessage - sizeof(UmadCall);

}  // namespace ibemu::ipc
