#include "trunk/open.h"

#include <unistd.h>

#include "os/file_descriptor.h"

namespace ibemu::trunk {

std::unique_ptr<Trunk> open_trunk(Identity identity, const MediumSettings& settings,
                                  const KeySource& key, Listener& listener) {
  const Key* used = std::holds_alternative<SharedMemorySettings>(settings) ? nullptr : &key();
  return std::make_unique<Trunk>(std::move(identity), used, fill_at_random, open_medium(settings),
                                 listener);
}

void fill_at_random(MutableBytes bytes) {
  os::checked(getentropy(bytes.data(), bytes.size()), "getentropy");
}

}  // namespace ibemu::trunk
