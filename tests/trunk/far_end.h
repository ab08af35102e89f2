// The other end of a trunk, in a process of its own. It sends back whatever it gets.
#pragma once

#include "tests/trunk/plug.h"
#include "tests/trunk/process.h"

namespace ibemu::trunk {

/// A message that makes it close its trunk and exit.
inline constexpr std::string_view kQuit = "quit";
/// From this message on it only counts packets, and answers each such message with the count.
inline constexpr std::string_view kCount = "count";

class FarEnd : public Process {
 public:
  explicit FarEnd(const Plug& plug) : Process(command_for(plug)) {}

 private:
  static std::vector<std::string> command_for(const Plug& plug) {
    std::vector<std::string> words = plug.to_words();
    words.insert(words.begin(), IBEMU_FAR_END);
    return words;
  }
};

}  // namespace ibemu::trunk
