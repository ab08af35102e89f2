#include "provider/pinning/pin.h"

#include <iterator>

#include "provider/pinning/diversion.h"
#include "provider/pinning/pin_lock.h"

namespace ibemu::pinning {

Pin::Pin(Range pages) {
  divert_mapping_calls();
  first_run_.pages = pages;
  first_run_.pin = this;
  first_run_.pinned_at = pages.start;
  runs_.insert(first_run_);
  const PinLock lock;
  // Another thread may have unmapped older pages at these addresses, and not yet recorded it.
  while (pin_table.is_changing(pages)) lock.give_way();
  pin_table.add(*this);
}

Pin::~Pin() {
  const PinLock lock;
  pin_table.remove(*this);
}

void Pin::await_change() {
  accessing_thread_.store(kNoThread, std::memory_order_release);
  const PinLock lock;
  while (state_ == State::kChanging && generation_ == pin_table.generation()) lock.give_way();
}

Location Pin::Access::locate(std::uint64_t address) const {
  // A forgotten pin follows the program's mapping, of which nothing is known.
  if (state_ == State::kForgotten) return {.pages = {address, UINT64_MAX}, .is_protected = true};
  const Run& run = *std::prev(pin_.runs_.upper_bound(address));
  Location location = run;
  location.pages.start += address - run.pinned_at;
  return location;
}

}  // namespace ibemu::pinning
