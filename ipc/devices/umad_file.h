// What passes over an open of /dev/infiniband/umadN. See ipc/devices/device_file.h.
//
// The program's ioctls and writes are calls: a UmadCall, then the structure or the bytes that
// Linux would have been given. What there is to read, the daemon posts in Linux's format. If that
// is too long for one message, it posts the start, with a file that holds it all.
#pragma once

#include <cstdint>

#include "ipc/devices/device_file.h"

namespace ibemu::ipc {

struct UmadCall {
  enum class Kind : std::uint32_t {
    kRegister,  ///< With an ib_user_mad_reg_req2. The answer is the agent's ID, in one byte.
    kRegisterWithPKeys,  ///< The same, from the newer ioctl, which implies kEnablePKey.
    kUnregister,
    kEnablePKey,
    kWritePart,  ///< More of the same write follows.
    kWrite,
  };

  Kind kind{};
  std::uint32_t thread = 0;  ///< Keeps the parts of concurrent writes apart.
  std::uint64_t offset = 0;  ///< Of this part within its write.
};

inline constexpr std::size_t kMaxUmadPart = kMaxDeviceMessage - sizeof(UmadCall);

}  // namespace ibemu::ipc
