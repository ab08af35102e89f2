#pragma once

#include <stdexcept>

#include "tests/sim/endpoint.h"

namespace ibemu::sim {

/// A broken promise of the RC service.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A connection has run out of retries, which only faults excuse.
struct RetriesExceeded : Violation {
  RetriesExceeded() : Violation{"no request runs out of retries"} {}
};

/// A random mix of every RC operation, both ways over one connection, with every result checked.
///
/// Each side's memory has an area for what the peer pushes and one for what it fetches itself.
/// Operations fill those from end to end, so "every byte once and in order" is "every write by the
/// adapter starts where the last one ended".
class MixedTraffic {
 public:
  MixedTraffic(Node& a, Node& b, Random& random, std::size_t operations);
  ~MixedTraffic();

  /// Polls, checks and posts. Returns true when all is done. Throws Violation.
  bool step();

 private:
  class Side;
  std::array<std::unique_ptr<Side>, 2> sides_;
};

}  // namespace ibemu::sim
