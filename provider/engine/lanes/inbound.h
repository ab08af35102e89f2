#pragma once

#include <vector>

#include "provider/engine/lanes/offers.h"
#include "transport/adapter.h"

namespace ibemu::provider {

/// The lanes that a process reads.
class InboundLanes {
 public:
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
    /// Where it had come when its writer left. A ring of garbage has no end, so it gets one lap.
    std::optional<link::Ring::Position> left_at;
  };

  std::vector<Reader>::iterator find(link::LaneId id);

  std::vector<Reader> readers_;
  Instant last_used_;
};

}  // namespace ibemu::provider
