#include "link/trunk/media.h"

#include <random>

#include "link/trunk/dpdk/module.h"
#include "link/trunk/ring_medium.h"
#include "link/trunk/trunk.h"
#include "link/trunk/udp/udp_medium.h"

namespace ibemu::link::trunk {

std::unique_ptr<Medium> open_medium(const MediumSettings& settings) {
  return std::visit([](const auto& chosen) { return make_medium(chosen); }, settings);
}

std::unique_ptr<Trunk> open_trunk(Identity identity, const MediumSettings& settings,
                                  Listener& listener) {
  return std::make_unique<Trunk>(std::move(identity), std::random_device{}(), open_medium(settings),
                                 listener);
}

}  // namespace ibemu::link::trunk
