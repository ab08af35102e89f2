// Changing the user or the root directory. A real adapter's files are open to every user, but a
// fabric's directory is not, so the process first obtains a pass (ipc/control/pass.h).

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <initializer_list>
#include <utility>

#include "ipc/control/pass.h"
#include "os/network.h"
#include "provider/shim/hook.h"

namespace ibemu::shim {
namespace {

[[maybe_unused]] const bool accepts_inherited_pass = (ipc::Pass::accept_inherited(), true);

/// A failure is not reported, since the program may never use RDMA. If it does, it is told then.
void try_to_obtain_pass() try {
  ipc::Pass::obtain();
  os::Network::current();  // This remembers the network namespace, in case /proc goes.
} catch (const std::exception&) {
  return;
}

/// Shells and make set their user to what it is already, which must cost nothing. Servers switch to
/// and fro, also in signal handlers, so only the first change may allocate. Root needs no pass.
void before_becoming(std::initializer_list<uid_t> users) {
  constexpr auto kUnchanged = static_cast<uid_t>(-1);
  const auto needs_pass = [](uid_t user) {
    return user != kUnchanged && user != 0 && user != geteuid();
  };
  const int saved_errno = errno;
  if (std::ranges::any_of(users, needs_pass) && !ipc::Pass::is_held()) try_to_obtain_pass();
  errno = saved_errno;
}

}  // namespace

IBEMU_HOOK(int, setuid, (uid_t user)) {
  before_becoming({user});
  return IBEMU_NEXT(setuid)(user);
}

IBEMU_HOOK(int, seteuid, (uid_t user)) {
  before_becoming({user});
  return IBEMU_NEXT(seteuid)(user);
}

IBEMU_HOOK(int, setfsuid, (uid_t user)) {
  before_becoming({user});
  return IBEMU_NEXT(setfsuid)(user);
}

IBEMU_HOOK(int, setreuid, (uid_t real, uid_t effective)) {
  before_becoming({real, effective});
  return IBEMU_NEXT(setreuid)(real, effective);
}

IBEMU_HOOK(int, setresuid, (uid_t real, uid_t effective, uid_t saved)) {
  before_becoming({real, effective});
  return IBEMU_NEXT(setresuid)(real, effective, saved);
}

IBEMU_HOOK(int, chroot, (const char* path)) {
  try_to_obtain_pass();
  return IBEMU_NEXT(chroot)(path);
}

// Servers and launchers often close every descriptor after they have changed their user, when the
// pass could not be replaced. To these calls it looks like a number that is not in use.

IBEMU_HOOK(int, close, (int fd)) {
  const auto number = static_cast<unsigned>(fd);
  return IBEMU_NEXT(close)(ipc::Pass::number_within(number, number) ? -1 : fd);
}

IBEMU_HOOK(int, close_range, (unsigned first, unsigned last, int flags)) {
  const auto pass = ipc::Pass::number_within(first, last);
  if (!pass) return IBEMU_NEXT(close_range)(first, last, flags);
  if (first < *pass && IBEMU_NEXT(close_range)(first, *pass - 1, flags) != 0) return -1;
  return *pass < last ? IBEMU_NEXT(close_range)(*pass + 1, last, flags) : 0;
}

IBEMU_HOOK(void, closefrom, (int first)) {
  if (const auto pass = ipc::Pass::number_within(std::max(first, 0), INT_MAX)) {
    for (; std::cmp_less_equal(first, *pass); ++first) hook_close(first);
  }
  IBEMU_NEXT(closefrom)(first);
}

}  // namespace ibemu::shim
