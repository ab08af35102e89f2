#include "ipc/rings/wakeup.h"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "os/clock.h"

namespace ibemu::ipc {

void SleepFlag::sleep(Sleepers own_bit, Instant limit) {
  const timespec until = os::to_timespec(limit.time_since_epoch());
  syscall(SYS_futex, &word_, FUTEX_WAIT_BITSET, 1, &until, nullptr, own_bit);
}

void SleepFlag::wake_one() { syscall(SYS_futex, &word_, FUTEX_WAKE, 1); }

void SleepFlag::wake_all(Sleepers sleepers) {
  syscall(SYS_futex, &word_, FUTEX_WAKE_BITSET, INT_MAX, nullptr, nullptr, sleepers);
}

void Doorbell::ring() const {
  // If the socket is full, it has been rung already.
  syscall(SYS_sendto, fd(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, 0);
}

bool Doorbell::answer() const {
  std::array<char, 256> rings;
  const long count =
      syscall(SYS_recvfrom, fd(), rings.data(), rings.size(), MSG_DONTWAIT, nullptr, nullptr);
  return count > 0 || (count < 0 && errno == EAGAIN);
}

}  // namespace ibemu::ipc
