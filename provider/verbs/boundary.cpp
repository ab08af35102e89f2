#include "provider/verbs/boundary.h"

#include <cstring>

#include "provider/verbs/context.h"

namespace ibemu::provider {
namespace {

int errno_of(const std::exception& failure) {
  if (const auto* refusal = dynamic_cast<const transport::Refusal*>(&failure))
    return refusal->error();
  if (const auto* error = dynamic_cast<const std::system_error*>(&failure))
    return error->code().value();
  return dynamic_cast<const std::bad_alloc*>(&failure) ? ENOMEM : EIO;
}

/// Whether sound programs provoke this failure, and carry on.
bool is_routine(VerbId verb, const std::exception& failure) {
  // Programs that are about to exit free a PD before its regions, which harms nothing.
  if (verb == "ibv_dealloc_pd" && errno_of(failure) == EBUSY) return true;
  if (const auto* refusal = dynamic_cast<const transport::Refusal*>(&failure))
    return refusal->is_routine();
  // The processes of a node race to create an XRC domain, and the daemon refuses the losers.
  if (verb == "ibv_open_xrcd" && errno_of(failure) == EINVAL) return true;
  return transport::is_routine_error(errno_of(failure));
}

std::string errno_name(int error) {
  const char* name = strerrorname_np(error);
  return name ? name : "errno " + std::to_string(error);
}

void report_misuse(const Subject& subject, std::string_view verb, std::string_view what,
                   std::string_view cause) noexcept try {
  const Context& context = Context::of(subject.context);
  context.run_and_flush([&] {
    context.adapter().report({{.kind = Incident::Kind::kMisuse, .ends = {.qp = Qpn{subject.qp}}},
                              std::string{verb}.append(what),
                              cause});
  });
} catch (const std::exception&) {
  return;
}

}  // namespace

int set_errno(const std::exception& failure) { return errno = errno_of(failure); }

void apply_verb_faults(const Subject& subject, VerbId verb) {
  const Context& context = Context::of(subject.context);
  context.run_and_flush([&] { context.data_path().apply_verb_faults(verb); });
}

int report(const Subject& subject, VerbId verb, const std::exception& failure) noexcept {
  try {
    const int error = errno_of(failure);
    const Incident incident{.kind = Incident::Kind::kRefusal,
                            .is_intended = is_routine(verb, failure),
                            .ends = {.qp = Qpn{subject.qp}}};
    const std::string what = std::string{verb.name()} + " failed with " + errno_name(error);
    const Context& context = Context::of(subject.context);
    context.run_and_flush([&] { context.adapter().report({incident, what, failure.what()}); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the errno matters more.
  }
  return set_errno(failure);
}

void report_deadlock_on_hardware(const Subject& subject, VerbId verb) noexcept {
  report_misuse(subject, verb.name(), " was called in a signal handler, where it can deadlock",
                "the signal interrupted a post or a poll, which on hardware holds a queue's lock "
                "that this call needs; set a flag in the handler, and make the call outside it");
}

void lock_queue(const Subject& subject, const char* verb, OwnedMutex& mutex) {
  if (mutex.is_held_by_caller()) {
    report_misuse(subject, verb, " has deadlocked",
                  "its thread holds the queue's lock already, so either this is a signal handler, "
                  "or the last ibv_wr_complete or ibv_end_poll is missing");
  }
  mutex.lock();
}

}  // namespace ibemu::provider
