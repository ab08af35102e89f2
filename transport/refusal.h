#pragma once

#include <cerrno>
#include <exception>
#include <string>
#include <utility>

namespace ibemu::transport {

/// Thrown by a verb that breaks a rule, before it has changed anything.
class Refusal : public std::exception {
 public:
  Refusal(int error, std::string rule) : error_(error), rule_(std::move(rule)) {}

  /// The errno that hardware gives.
  int error() const { return error_; }
  const char* what() const noexcept override { return rule_.c_str(); }

 private:
  int error_;
  std::string rule_;
};

/// Of a limit that a program can find out only by trying.
class ProbedLimit : public Refusal {
 public:
  using Refusal::Refusal;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(int error, const char* rule) {
  throw Refusal{error, rule};
}

inline void require(bool holds, int error, const char* rule) {
  if (!holds) refuse(error, rule);
}

}  // namespace ibemu::transport
