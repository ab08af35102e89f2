#include "trunk/media.h"

#include "trunk/base/medium.h"
#include "trunk/dpdk/module.h"
#include "trunk/shared_memory/ring_medium.h"
#include "trunk/udp/udp_medium.h"

namespace ibemu::trunk {

std::unique_ptr<Medium> open_medium(const MediumSettings& settings) {
  return std::visit([](const auto& chosen) { return make_medium(chosen); }, settings);
}

}  // namespace ibemu::trunk
