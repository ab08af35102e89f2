#include "trunk/udp/resolver.h"

#include <thread>

namespace ibemu::trunk {
namespace {

constexpr Duration kInterval = std::chrono::milliseconds{500};

}  // namespace

Resolver::Resolver(HostAndPort name, LookUp look_up)
    : name_(std::move(name)), look_up_(std::move(look_up)), problem_("looking up " + name_.host) {
  const Addresses literal = parse_numeric(name_);
  is_numeric_ = static_cast<bool>(literal);
  if (is_numeric_) take(literal);
}

void Resolver::refresh(Instant now) {
  if (is_numeric_) return;
  if (answer_.valid()) {
    if (answer_.wait_for(Duration::zero()) == std::future_status::ready) take(answer_.get());
  } else if (now >= next_look_up_) {
    next_look_up_ = now + kInterval;
    // std::async is not used, because the destructor of its future would wait for the thread.
    std::packaged_task<Addresses(const HostAndPort&)> task{look_up_};
    std::future<Addresses> answer = task.get_future();
    std::thread{std::move(task), name_}.detach();
    answer_ = std::move(answer);
  }
}

void Resolver::take(const Addresses& answer) {
  if (answer) addresses_ = *answer;
  problem_ = answer ? "" : answer.error();
}

}  // namespace ibemu::trunk
