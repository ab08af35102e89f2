#include "transport/base/refusal.h"

#include "wire/causes/render.h"

namespace ibemu::transport {

const char* Refusal::what() const noexcept try {
  if (english_.empty()) english_ = render(cause_);
  return english_.c_str();
} catch (const std::exception&) {
  return "a verb was refused";
}

[[gnu::noinline]] void refuse(int error, causes::PlainLine rule) { throw Refusal{error, rule}; }

[[gnu::noinline]] void refuse(int error, causes::PlainLine rule, Refusal::Severity severity) {
  throw Refusal{error, rule, severity};
}

[[gnu::noinline]] void refuse(int error, const Cause& cause) { throw Refusal{error, cause}; }

[[gnu::noinline]] void refuse(int error, const Cause& cause, Refusal::Severity severity) {
  throw Refusal{error, cause, severity};
}

}  // namespace ibemu::transport
