#include "cli/launch/failure_printer.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <array>
#include <nlohmann/json.hpp>
#include <random>

#include "cli/render/output.h"

namespace ibemu::cli {
namespace {

constexpr auto kPriceOfALine = std::chrono::seconds{1};
constexpr int kLinesOnCredit = 10;

std::string new_run() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}", entropy(), entropy());
}

}  // namespace

FailurePrinter::FailurePrinter(ipc::ControlClient& control, bool quiet)
    : control_(control), run_(new_run()), quiet_(quiet) {
  socket_ = control.fetch("watch", {{"run", run_}});
}

void FailurePrinter::tell_news() {
  std::array<char, std::size_t{32} * 1024> buffer;
  while (socket_) {
    const ssize_t size = recv(fd(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0) break;
    const auto failure = ipc::Json::parse(buffer.begin(), buffer.begin() + size, nullptr,
                                          /*allow_exceptions=*/false);
    if (quiet_ || !failure.is_object() || failure.value("intended", false)) continue;
    if (may_speak()) {
      complain(failure.value("message", ""));
    } else {
      has_left_out_ = true;
    }
  }
  socket_ = {};
}

bool FailurePrinter::may_speak() {
  const Clock::time_point now = Clock::now();
  const Clock::time_point paid_until = std::max(paid_until_, now) + kPriceOfALine;
  if (paid_until > now + kLinesOnCredit * kPriceOfALine) return false;
  paid_until_ = paid_until;
  return true;
}

void FailurePrinter::settle_held_back(bool has_failed) {
  // Whatever is not taken is left for a run around this one to tell.
  if (!has_failed && !quiet_) return;
  const ipc::Json reply = control_.call("take_held_back", {{"run", run_}});
  if (quiet_) return;
  for (const ipc::Json& failure : reply.at("failures")) held_back_.push_back(failure.at("message"));
}

void FailurePrinter::finish() {
  tell_news();
  if (has_left_out_) complain("more failures were not shown; see 'ibemu why'");
  if (!held_back_.empty())
    complain("the run has failed, so here is what was held back as usually harmless:");
  for (const std::string& message : held_back_) complain(message);
}

}  // namespace ibemu::cli
