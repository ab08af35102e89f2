#pragma once

#include <optional>
#include <string>

#include "link/trunk/watch_set.h"

namespace ibemu::link::trunk {

/// Joins two equal processes at a socket's path. Whichever holds a lock file listens, and the other
/// connects. The lock dies with its holder, so either may restart, and a stale socket does no harm.
class Rendezvous {
 public:
  /// The set is made readable when somebody calls.
  Rendezvous(std::string path, const WatchSet& watched);
  ~Rendezvous();

  /// A new connection, or no descriptor. Throws if the path cannot be used.
  FileDescriptor meet();
  bool is_host() const { return watch_.has_value(); }

 private:
  void listen();

  std::string path_;
  const WatchSet& watched_;
  FileDescriptor lock_;
  FileDescriptor listener_;
  std::optional<WatchSet::Member> watch_;
};

}  // namespace ibemu::link::trunk
