#pragma once

#include <pthread.h>

namespace ibemu::os {

/// A thread that was cancelled inside a verb would die holding the lock, and one that was cancelled
/// between request and reply would leave the connection out of step.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
  NoCancellation(const NoCancellation&) = delete;
  ~NoCancellation() { pthread_setcancelstate(previous_, nullptr); }

 private:
  int previous_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace ibemu::os
