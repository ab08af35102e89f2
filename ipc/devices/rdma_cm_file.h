// How /dev/infiniband/rdma_cm crosses its socket (ipc/devices/device_file.h).
//
// A call is a command as librdmacm wrote it, and then what the daemon cannot read from the program:
// the option's value after SET_OPTION, and Network::text() after CREATE_ID.
//
// Events wait in the daemon, since destroying or migrating an id takes its events away. To make the
// file readable meanwhile, the daemon posts a token for each. An answer says how many tokens its
// call has made void, and the shim removes that many before it returns.
#pragma once

#include <cstdint>

namespace ibemu::ipc {

inline constexpr const char* kRdmaCmFile = "rdma_cm";

/// It is followed by what the command's response pointer is to get.
struct RdmaCmAnswer {
  std::uint8_t error = 0;
  std::uint8_t void_tokens = 0;
};

/// Commands of our own, each with an id as its body. MIGRATE_ID names the id's old file by a
/// descriptor, which means nothing to the daemon. So the shim sends these two on that file: one
/// before, to permit the move, and one after, for its count of void tokens.
inline constexpr std::uint32_t kRdmaCmOfferId = 0x10000;
inline constexpr std::uint32_t kRdmaCmEndOffer = 0x10001;

}  // namespace ibemu::ipc
