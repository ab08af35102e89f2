// How the shim takes the place of a function of the C library.
//
// A hook has a name of its own in C++ and the library's name in the object file. That keeps it
// clear of the library's declarations, with their inline wrappers, redirections and noexcept: a
// hook must let pthread_cancel unwind through it. exports.map lists every hook.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration.
#define IBEMU_HOOK(Result, name, parameters)                                          \
  extern "C" [[gnu::visibility("default")]] Result hook_##name parameters asm(#name); \
  Result hook_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

/// Gives the function that the hook `name` hides.
#define IBEMU_NEXT(name) (::ibemu::shim::Next<#name, decltype(hook_##name)>::get())

namespace ibemu::shim {

/// A string literal in a form that a template can take as an argument.
template <std::size_t Size>
struct SymbolName {
  constexpr SymbolName(const char (&name)[Size]) {  // NOLINT(modernize-avoid-c-arrays)
    std::copy_n(name, Size, text.begin());
  }
  std::array<char, Size> text{};
};

/// Finds the next definition of a hooked function, for any thread and without a lock.
///
/// The function is looked up as the library loads, because dlsym() takes a lock that a signal
/// handler, or a thread that a constructor waits for, must not. A constructor that runs before ours
/// looks it up itself.
template <SymbolName name, typename Function>
class Next {
 public:
  static Function* get() {
    Function* function = found.load(std::memory_order_relaxed);
    return function != nullptr ? function : look_up();
  }

 private:
  static Function* look_up() noexcept {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name.text.data()));
  }
  static inline std::atomic<Function*> found = look_up();
};

}  // namespace ibemu::shim
