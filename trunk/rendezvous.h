#pragma once

#include <optional>
#include <string>

#include "trunk/base/watch_set.h"
#include "trunk/media.h"

namespace ibemu::trunk {

/// Joins two processes at a socket's path: the first side listens, and the second connects. Each
/// locks its side. A lock dies with its holder, so either may restart, and a stale socket does no
/// harm.
class Rendezvous {
 public:
  /// The set is made readable when somebody calls. Throws if another holds the side.
  Rendezvous(const SharedMemorySettings& settings, const WatchSet& watched);
  ~Rendezvous();

  /// A new connection, or no descriptor. Throws if the path cannot be used.
  os::FileDescriptor meet();
  bool is_host() const { return watch_.has_value(); }

 private:
  std::string path_;
  os::FileDescriptor lock_;
  os::FileDescriptor listener_;
  std::optional<WatchSet::Member> watch_;
};

}  // namespace ibemu::trunk
