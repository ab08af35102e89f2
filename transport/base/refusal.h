// How a verb that breaks a rule is refused. Any thread may use what is here.
#pragma once

#include <cerrno>
#include <exception>
#include <string>
#include <utility>

#include "wire/causes/cause.h"
#include "wire/causes/line.h"

namespace ibemu::transport {

/// Returns true if sound programs expect this errno and handle it. They wait for room in a full
/// queue, evict from a registration cache, register again as read-only, or do without a feature.
constexpr bool is_routine_error(int error) {
  return error == ENOMEM || error == EAGAIN || error == EFAULT || error == EOPNOTSUPP;
}

/// A verb that breaks a rule throws this, before it has changed anything.
class Refusal : public std::exception {
 public:
  /// A routine refusal is one that sound programs provoke. The user hears of it only if the run
  /// fails, and of an alarming one at once.
  enum class Severity : bool { kRoutine, kAlarming };

  Refusal(int error, Cause cause, Severity severity)
      : error_(error), severity_(severity), cause_(std::move(cause)) {}
  /// Takes the severity from is_routine_error().
  Refusal(int error, Cause cause)
      : Refusal(error, std::move(cause),
                is_routine_error(error) ? Severity::kRoutine : Severity::kAlarming) {}

  /// Returns the errno that hardware gives.
  int error() const { return error_; }
  const Cause& cause() const { return cause_; }
  bool is_routine() const { return severity_ == Severity::kRoutine; }
  /// Renders the cause when it is first called, so two threads must not call it at once.
  const char* what() const noexcept override;

 private:
  int error_;
  Severity severity_;
  Cause cause_;
  mutable std::string english_;
};

// These throw a Refusal. They are not inline, so that a check costs its caller only a branch.
[[noreturn, gnu::cold]] void refuse(int error, causes::PlainLine rule);
[[noreturn, gnu::cold]] void refuse(int error, causes::PlainLine rule, Refusal::Severity severity);
[[noreturn, gnu::cold]] void refuse(int error, const Cause& cause);
[[noreturn, gnu::cold]] void refuse(int error, const Cause& cause, Refusal::Severity severity);

/// A cause with arguments takes an `if` and refuse(), so that it is made only when it is needed.
inline void require(bool holds, int error, causes::PlainLine rule) {
  if (!holds) refuse(error, rule);
}

/// Refuses with EINVAL a size or a feature that the device lacks. Programs find those by trying,
/// so the refusal is routine.
inline void require_supported(bool holds, causes::PlainLine rule) {
  if (!holds) refuse(EINVAL, rule, Refusal::Severity::kRoutine);
}

}  // namespace ibemu::transport
