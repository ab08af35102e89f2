#pragma once

#include <optional>
#include <string>

#include "trunk/base/settings.h"
#include "trunk/base/watch_set.h"

namespace ibemu::trunk {

/// Connects two processes through a Unix socket's path: the first side listens, and the second
/// connects. Each holds a lock file for its side. A lock ends with its holder, so either may
/// restart, and a stale socket does no harm. It belongs to its medium's thread.
class Rendezvous {
 public:
  /// The listening side adds its socket to `watched`, which must outlive this. Throws if another
  /// process holds the same side.
  Rendezvous(const SharedMemorySettings& settings, const WatchSet& watched);
  ~Rendezvous();

  /// Accepts or attempts one connection. Returns no descriptor if the other side is not there, and
  /// throws if the path cannot be used.
  os::FileDescriptor try_connect();
  bool is_listener() const { return watch_.has_value(); }

 private:
  std::string path_;
  os::FileDescriptor lock_;
  os::FileDescriptor listener_;
  std::optional<WatchSet::Member> watch_;
};

}  // namespace ibemu::trunk
