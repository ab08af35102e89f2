#pragma once

#include <cerrno>
#include <exception>
#include <string>
#include <utility>

namespace ibemu::transport {

/// Whether sound programs expect this errno and handle it. They wait for room in a full queue,
/// evict from a registration cache, register again as read-only, or do without a feature.
constexpr bool is_routine_error(int error) {
  return error == ENOMEM || error == EAGAIN || error == EFAULT || error == EOPNOTSUPP;
}

/// Thrown by a verb that breaks a rule, before it has changed anything.
class Refusal : public std::exception {
 public:
  /// A routine refusal is one that sound programs provoke. The user hears of it only if the run
  /// fails, and of an alarming one at once.
  enum class Severity : bool { kRoutine, kAlarming };

  Refusal(int error, std::string rule, Severity severity)
      : error_(error), severity_(severity), rule_(std::move(rule)) {}
  Refusal(int error, std::string rule)
      : Refusal(error, std::move(rule),
                is_routine_error(error) ? Severity::kRoutine : Severity::kAlarming) {}

  /// The errno that hardware gives.
  int error() const { return error_; }
  bool is_routine() const { return severity_ == Severity::kRoutine; }
  const char* what() const noexcept override { return rule_.c_str(); }

 private:
  int error_;
  Severity severity_;
  std::string rule_;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(int error, const char* rule) {
  throw Refusal{error, rule};
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(int error, const char* rule,
                                                          Refusal::Severity severity) {
  throw Refusal{error, rule, severity};
}

inline void require(bool holds, int error, const char* rule) {
  if (!holds) refuse(error, rule);
}

/// Refuses with EINVAL a size or a feature that the device lacks. Programs find those by trying,
/// so the refusal is routine.
inline void require_supported(bool holds, const char* rule) {
  if (!holds) refuse(EINVAL, rule, Refusal::Severity::kRoutine);
}

}  // namespace ibemu::transport
