// Where C calls us. Inside, a verb that fails throws; here that becomes the errno that C expects.
#pragma once

#include <pthread.h>

#include <cerrno>
#include <exception>
#include <type_traits>

#include "provider/abi/libibverbs.h"

namespace ibemu::provider {

/// Sets errno for a failure, and returns it.
int report(const std::exception& failure);

/// A thread that is cancelled inside a verb would die holding the engine's lock.
class CancellationHeldOff {
 public:
  CancellationHeldOff() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_); }
  ~CancellationHeldOff() { pthread_setcancelstate(saved_, nullptr); }

 private:
  int saved_ = 0;
};

/// `Function` as C sees it. One that returns nothing gives 0 or an errno; one that returns an
/// object gives it, or null.
template <auto Function>
struct Verb;

template <typename Result, typename... Arguments, Result (*Function)(Arguments...)>
struct Verb<Function> {
  static_assert(std::is_void_v<Result> || std::is_pointer_v<Result>);

  static auto call(Arguments... arguments) {
    const CancellationHeldOff held_off;
    try {
      if constexpr (std::is_void_v<Result>) {
        Function(arguments...);
        return 0;
      } else {
        return Function(arguments...);
      }
    } catch (const std::exception& failure) {
      const int error = report(failure);
      if constexpr (std::is_void_v<Result>) {
        return error;
      } else {
        return Result{};
      }
    }
  }
};

/// An entry for abi::Operations: of a function that throws, and of one that C can call as it is.
template <auto Function>
abi::Operation verb() {
  return reinterpret_cast<abi::Operation>(&Verb<Function>::call);
}
template <typename Function>
abi::Operation plain(Function* function) {
  return reinterpret_cast<abi::Operation>(function);
}

// Each file of verbs adds its own.
void add_device_verbs(abi::Operations& operations);
void add_domain_verbs(abi::Operations& operations);
void add_memory_verbs(abi::Operations& operations);
void add_cq_verbs(abi::Operations& operations);
void add_srq_verbs(abi::Operations& operations);
void add_qp_verbs(abi::Operations& operations);
void add_post_verbs(abi::Operations& operations);

}  // namespace ibemu::provider
