// The two packet CRCs (IBA vol. 1, 7.8). Both go on the wire low byte first.
#pragma once

#include "wire/bytes.h"

namespace ibemu::wire {

/// The CRC-32 of Ethernet and gzip, on which the ICRC is built.
std::uint32_t crc32(Bytes bytes, std::uint32_t so_far = 0);

/// Invariant CRC of the bytes from the LRH to the end of the padding, which must reach past the
/// BTH. The fields that switches and routers may rewrite count as ones.
std::uint32_t icrc(Bytes covered, bool has_grh);

/// Variant CRC of the bytes from the LRH through the ICRC. Link packets use it as their LPCRC.
std::uint16_t vcrc(Bytes covered);

}  // namespace ibemu::wire
