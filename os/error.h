#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace ibemu::os {

/// An exception with an errno for programs and a complete message for people. Unlike that of
/// std::system_error, its what() does not append strerror().
class Error : public std::system_error {
 public:
  Error(int number, const std::string& line)
      : std::system_error(number, std::generic_category()), line_(line) {}

  const char* what() const noexcept override { return line_.what(); }

 private:
  /// This holds the message, because unlike a std::string it can be copied without throwing.
  std::runtime_error line_;
};

}  // namespace ibemu::os
