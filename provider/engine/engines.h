// The process's engines, one for each device that it has open.
#pragma once

#include <memory>
#include <string_view>

#include "provider/engine/engine.h"

namespace ibemu::provider {

/// An open context's claim on its device's engine. The first starts it, and the last shuts it down.
class EngineLease {
 public:
  explicit EngineLease(std::string_view device);
  EngineLease(const EngineLease&) = delete;
  ~EngineLease();

  const std::shared_ptr<Engine>& engine() const { return engine_; }

 private:
  std::shared_ptr<Engine> engine_;
};

/// How many engines are running.
std::size_t engine_count();

}  // namespace ibemu::provider
