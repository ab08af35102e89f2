#pragma once

#include <pthread.h>

namespace ibemu::os {

/// Disables pthread cancellation of the calling thread for as long as it exists. A thread that was
/// cancelled inside a verb would die holding the device's lock, and one that was cancelled between
/// a request and its reply would leave the connection to the daemon out of step.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
  NoCancellation(const NoCancellation&) = delete;
  ~NoCancellation() { pthread_setcancelstate(previous_, nullptr); }

 private:
  int previous_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace ibemu::os
