#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace ibemu::os {

/// An errno for programs, and a whole line for people: what() does not append strerror().
class Error : public std::system_error {
 public:
  Error(int number, const std::string& line)
      : std::system_error(number, std::generic_category()), line_(line) {}

  const char* what() const noexcept override { return line_.what(); }

 private:
  std::runtime_error line_;  // A string that can be copied without throwing.
};

}  // namespace ibemu::os
