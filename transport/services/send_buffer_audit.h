#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "transport/memory/key_table.h"
#include "wire/causes/incident.h"

namespace ibemu::transport {

class AdapterServices;

/// Finds programs that change a send buffer while it is in flight, and reports that as misuse. It
/// takes no lock: callers serialise access to an adapter and all its objects.
///
/// A send buffer is the adapter's until its completion has been polled. But a program that has
/// heard from its peer knows that the data has arrived, and many rely on that. So a buffer is
/// checked at the first poll, or the first incoming data, after its request has ended.
class SendBufferAudit {
 public:
  struct EndedSend {
    Ends connection;
    ibv_wr_opcode opcode;
    std::uint64_t wr_id;
    PdId pd;
    std::vector<ibv_sge> sges;
    std::uint32_t digest;  ///< This is what digest_of() returned when the request was posted.
  };

  explicit SendBufferAudit(AdapterServices& adapter) : adapter_(adapter) {}

  /// Returns a hash of the data in the buffers, or nothing if they cannot be read.
  std::optional<std::uint32_t> digest_of(PdId pd, SgeList list) const;
  void note_ended(EndedSend send) { ended_.push_back(std::move(send)); }
  /// Checks the buffers of the requests that have ended since the last call.
  void check_buffers();

 private:
  AdapterServices& adapter_;
  std::vector<EndedSend> ended_;
};

}  // namespace ibemu::transport
