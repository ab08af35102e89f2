#include "transport/services/send_buffer_audit.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <string_view>
#include <utility>

#include "transport/services/adapter_services.h"
#include "wire/bytes.h"
#include "wire/causes/transport.h"
#include "wire/chance.h"

namespace ibemu::transport {

std::optional<std::uint32_t> SendBufferAudit::digest_of(PdId pd, SgeList list) const {
  std::array<std::uint8_t, std::size_t{16} * 1024> block;
  std::uint32_t digest = 0;
  for (std::uint64_t offset = 0, length = total_length(list); offset < length;
       offset += block.size()) {
    const MutableBytes part{block.data(), std::min<std::uint64_t>(block.size(), length - offset)};
    if (!adapter_.keys().gather(pd, list, offset, part)) return std::nullopt;
    digest = roll(
        digest, std::hash<std::string_view>{}({reinterpret_cast<char*>(part.data()), part.size()}));
  }
  return digest;
}

void SendBufferAudit::check_buffers() {
  for (const EndedSend& send : std::exchange(ended_, {})) {
    if (digest_of(send.pd, send.sges).value_or(send.digest) == send.digest) continue;
    adapter_.report({{.kind = Incident::Kind::kMisuse, .ends = send.connection},
                     causes::kSendBufferChangedInFlight,
                     causes::kSendBufferChanged(causes::kSendRequest(send.opcode, send.wr_id),
                                                send.sges.front().addr)});
  }
}

}  // namespace ibemu::transport
