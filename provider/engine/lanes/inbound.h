#pragma once

#include <vector>

#include "link/ring_bounds.h"
#include "provider/engine/lanes/offers.h"
#include "provider/engine/uplink.h"
#include "transport/adapter.h"

namespace ibemu::provider {

/// The lanes that a process reads.
class InboundLanes {
 public:
  explicit InboundLanes(Uplink& uplink) : uplink_(uplink) {}

  void add(LaneEnd end);
  void open(link::LaneId id);
  /// Returns false, and keeps the lane, until receive() has taken all that is in it.
  [[nodiscard]] bool close(link::LaneId id);

  /// Feeds the adapter at most `budget` packets from each. Returns how many in all.
  std::size_t receive(transport::Adapter& adapter, std::size_t budget);
  bool has_input() const;
  /// When the last packet came.
  Instant last_used() const { return last_used_; }

 private:
  struct Reader {
    bool has_input() const { return is_open && !ring.peek().empty(); }

    LaneEnd end;
    link::RingReader ring{end.shared().ring};
    bool is_open = false;
    link::Garbage garbage;
    std::optional<link::Lap> last_lap;  ///< Once its writer has left.
  };

  std::vector<Reader>::iterator find(link::LaneId id);
  void give_up(Reader& reader);

  Uplink& uplink_;
  std::vector<Reader> readers_;
  Instant last_used_;
};

}  // namespace ibemu::provider
