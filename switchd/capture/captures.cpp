#include "switchd/capture/captures.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "os/clock.h"
#include "os/error.h"

namespace ibemu::switchd {
namespace {

constexpr std::size_t kMaxCaptures = 16;

}  // namespace

Captures::Entry& Captures::add(os::FileDescriptor file, Capture::StallPolicy policy,
                               const std::set<PortId>& ports) {
  os::checked(fcntl(file.get(), F_SETFL, O_NONBLOCK), "fcntl");
  auto capture =
      std::make_unique<Capture>(std::move(file), policy, fabric_.topology(), ports, warnings_);
  Entry& entry = entries_.emplace_back();
  entry.capture = std::move(capture);
  entry.watch.emplace(loop_, entry.capture->fd());
  update_tap();
  return entry;
}

void Captures::update_tap() {
  fabric_.set_tap(empty() ? nullptr : static_cast<Tap*>(this));
  adapters_.set_captured(!empty());
  last_held_.reset();
}

void Captures::add_file(os::FileDescriptor file) {
  add(std::move(file), Capture::StallPolicy::kWait, {});
}

os::FileDescriptor Captures::add_stream(const std::set<PortId>& ports) {
  if (entries_.size() == kMaxCaptures) {
    throw os::Error(EBUSY,
                    "the fabric has " + std::to_string(kMaxCaptures) + " captures, the limit");
  }
  auto [ours, theirs] = os::socket_pair(SOCK_STREAM);
  Entry& entry = add(std::move(ours), Capture::StallPolicy::kSkip, ports);
  entry.watch->while_readable([&capture = *entry.capture] {
    std::uint8_t byte = 0;
    const ssize_t size = read(capture.fd(), &byte, 1);
    if (size > 0) capture.note_progress(os::now());
    if (size > 0 || (size < 0 && errno == EAGAIN)) return true;
    capture.stop();
    return false;
  });
  return std::move(theirs);
}

Hold Captures::ask_readers(Instant now) {
  Hold strictest = Hold::kNothing;
  for (Entry& entry : entries_) {
    const Hold hold = entry.capture->hold(now);
    strictest = std::max(strictest, hold);
    if (hold != Hold::kNothing && !std::exchange(entry.awaits_room, true))
      entry.watch->when_writable([&entry] { entry.awaits_room = false; });
  }
  if (last_held_) latest_wait_.add(*last_held_, now);
  last_held_ = strictest == Hold::kNothing ? Deadline{} : now;
  return strictest;
}

bool Captures::flush() {
  bool flushed = true;
  for (Entry& entry : entries_) {
    entry.capture->flush();
    flushed = flushed && entry.capture->is_flushed();
  }
  const auto has_ended = [](const Entry& entry) { return entry.capture->has_ended(); };
  if (entries_.remove_if(has_ended) != 0) update_tap();
  return flushed;
}

void Captures::stop_waiting_soon() {
  for (Entry& entry : entries_) entry.capture->stop_waiting_soon();
}

void Captures::on_packet(Instant now, PortId from, Bytes packet) {
  for (const Entry& entry : entries_) entry.capture->on_packet(now, from, packet);
}

void Captures::on_flow_control(Instant now, PortId from, const wire::FlowControl& packet) {
  for (const Entry& entry : entries_) entry.capture->on_flow_control(now, from, packet);
}

void Captures::on_loopback(Instant now, PortId port, Bytes packet) {
  for (const Entry& entry : entries_) entry.capture->on_loopback(now, port, packet);
}

void Captures::on_drop(Instant now, PortId where, Bytes packet, std::string_view comment) {
  for (const Entry& entry : entries_) entry.capture->on_drop(now, where, packet, comment);
}

}  // namespace ibemu::switchd
