// Where C calls us. Inside, a verb that fails throws; here that becomes the errno that C expects.
#pragma once

#include <cerrno>
#include <cstdint>
#include <exception>
#include <type_traits>

#include "os/no_cancellation.h"
#include "provider/abi/libibverbs.h"
#include "provider/process/owned_mutex.h"
#include "provider/process/signals.h"
#include "wire/verb.h"

namespace ibemu::provider {

/// Sets errno for a failure, and returns it.
int set_errno(const std::exception& failure);

/// What a verb is called on, from its first argument.
struct Subject {
  Subject(ibv_context* verbs) : context(verbs) {}
  Subject(ibv_qp* handle) : context(handle->context), qp(handle->qp_num) {}
  template <typename Object>
  Subject(Object* object) : context(object->context) {}

  ibv_context* context;
  std::uint32_t qp = 0;
};

/// Takes the lock, and refuses the call if a fault says so.
void apply_verb_faults(const Subject& subject, VerbId verb);
/// Takes the lock, and keeps a verb's failure for `ibemu why`. Then does as set_errno().
int report(const Subject& subject, VerbId verb, const std::exception& failure) noexcept;

/// Reports that a signal handler has called `verb` on a queue that the interrupted verb was using.
/// The caller must not hold the lock.
void report_deadlock_on_hardware(const Subject& subject, VerbId verb) noexcept;
/// For a verb that takes the lock of `queue` on hardware. See SignalDelay::has_interrupted().
inline void check_queue_is_free(const Subject& subject, VerbId verb, const void* queue) {
  if (queue != nullptr && SignalDelay::has_interrupted(queue))
    report_deadlock_on_hardware(subject, verb);
}

/// The calls that leave a queue locked, in the order of causes::kQueueDeadlocked's words.
enum class QueueLocker : std::uint8_t { kWrStart, kStartPoll };
/// Takes the lock that the extended APIs hold from one call to the next. A thread that has it
/// already waits for ever, as it would on hardware, but `ibemu why` hears of that first.
void lock_queue(const Subject& subject, QueueLocker locker, OwnedMutex& mutex);

/// `Function` as C sees it. One that returns nothing gives 0 or an errno; one that returns an
/// object gives it, or null.
template <auto Function>
struct Verb;

template <typename Result, typename... Arguments, Result (*Function)(Arguments...)>
struct Verb<Function> {
  static_assert(std::is_void_v<Result> || std::is_pointer_v<Result>);

  static auto call(Arguments... arguments) {
    return SignalDelay::during(nullptr, [&] { return call_and_catch(arguments...); });
  }

 private:
  static std::conditional_t<std::is_void_v<Result>, int, Result> call_and_catch(
      Arguments... arguments) {
    const os::NoCancellation held_off;
    try {
      if constexpr (std::is_void_v<Result>) {
        Function(arguments...);
        return 0;
      } else {
        return Function(arguments...);
      }
    } catch (const std::exception& failure) {
      const int error = set_errno(failure);
      if constexpr (std::is_void_v<Result>) {
        return error;
      } else {
        return Result{};
      }
    }
  }
};

/// `Function` as a verb that faults can fail, and whose failures are reported.
template <auto Function, VerbId Name>
struct Named;

template <typename Result, typename First, typename... Rest, Result (*Function)(First, Rest...),
          VerbId Name>
struct Named<Function, Name> {
  static Result call(First first, Rest... rest) {
    const Subject subject{first};
    try {
      apply_verb_faults(subject, Name);
      return Function(first, rest...);
    } catch (const std::exception& failure) {
      report(subject, Name, failure);
      throw;
    }
  }
};

/// An entry for abi::Operations: of a function that throws, and of one that C can call as it is.
template <auto Function>
abi::Operation verb() {
  return reinterpret_cast<abi::Operation>(&Verb<Function>::call);
}
template <auto Function, VerbId Name>
abi::Operation verb() {
  return verb<Named<Function, Name>::call>();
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
