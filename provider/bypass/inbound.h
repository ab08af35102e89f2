#pragma once

#include <vector>

#include "ipc/rings/ring_bounds.h"
#include "provider/bypass/offers.h"
#include "provider/bypass/uplink.h"
#include "transport/adapter.h"

namespace ibemu::provider {

/// The lanes that a process reads.
class InboundBypasses {
 public:
  explicit InboundBypasses(Uplink& uplink) : uplink_(uplink) {}

  void add(BypassEnd end);
  void open(ipc::BypassId id);
  /// Returns false, and keeps the lane, until receive() has taken all that is in it.
  [[nodiscard]] bool close(ipc::BypassId id);

  /// Feeds the adapter at most `budget` packets from each. Returns how many in all.
  std::size_t receive(transport::Adapter& adapter, std::size_t budget);
  bool has_input() const;
  /// When the last packet came.
  Instant last_used() const { return last_used_; }

 private:
  struct Reader {
    bool has_input() const { return is_open && !ring.peek().empty(); }

    BypassEnd end;
    ipc::RingReader ring{end.shared().ring};
    bool is_open = false;
    ipc::Garbage garbage;
    std::optional<ipc::Lap> last_lap;  ///< Once its writer has left.
  };

  std::vector<Reader>::iterator find(ipc::BypassId id);
  void give_up(Reader& reader);

  Uplink& uplink_;
  std::vector<Reader> readers_;
  Instant last_used_;
};

}  // namespace ibemu::provider
