#pragma once

#include <memory>
#include <string_view>

#include "provider/engine/engine.h"

namespace ibemu::provider {

/// An open context's claim on its device's engine. The process has one working engine for each
/// device that it has open: the first lease starts it, and the last closes its connection.
///
/// Construction and destruction take the lock of the process's list of engines, and may wait for
/// the daemon, so the caller must hold no lock.
class EngineLease {
 public:
  explicit EngineLease(std::string_view device);
  EngineLease(const EngineLease&) = delete;
  ~EngineLease();

  /// A copy of the pointer keeps a closed engine in memory, for objects that are destroyed late.
  const std::shared_ptr<Engine>& engine() const { return engine_; }

 private:
  std::shared_ptr<Engine> engine_;
};

}  // namespace ibemu::provider
