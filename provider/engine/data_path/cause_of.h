#pragma once

#include <exception>

#include "transport/base/refusal.h"
#include "wire/causes/cause.h"
#include "wire/causes/provider.h"

namespace ibemu::provider {

/// Returns a refusal's own cause, or the text of an exception of the system's or the daemon's. It
/// returns an empty cause if there is no memory for that.
inline Cause cause_of(const std::exception& failure) noexcept try {
  const auto* refusal = dynamic_cast<const transport::Refusal*>(&failure);
  return refusal ? refusal->cause() : causes::kSystemError(failure.what());
} catch (const std::exception&) {
  return {};
}

}  // namespace ibemu::provider
