// Memory regions, memory windows and device memory.
#pragma once

#include "provider/verbs/domains.h"

namespace ibemu::provider {

/// Of one allocation; a ConnectX-6 has this much in all.
inline constexpr std::size_t kMaxDeviceMemory = std::size_t{128} * 1024;

class Mw final : public ibv_mw, public Object {
 public:
  Mw(Context& owner, ibv_pd* domain, ibv_mw_type window_type);

  /// The work request that binds it.
  transport::WindowBinding binding(std::uint32_t new_rkey, const ibv_mw_bind_info& info) const;

 private:
  Use<Pd> pd_;
  transport::MemoryWindow window_;
  MemoryKey first_key_;  ///< Its index never changes, and this copy can be read without the lock.
};

}  // namespace ibemu::provider
