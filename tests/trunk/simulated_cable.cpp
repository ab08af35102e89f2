#include "tests/trunk/simulated_cable.h"

#include <algorithm>
#include <stdexcept>

namespace ibemu::trunk {
namespace {

using End = SimulatedCable::End;

class SimulatedMedium final : public Medium {
 public:
  SimulatedMedium(const Instant& now, End& own, End& peer)
      : now_(now), own_(own), peer_(peer), room_(own.capacity.datagram_size) {}

  MutableBytes reserve() override { return own_.medium_is_full ? MutableBytes{} : room_; }
  void commit(std::size_t size) override { queue_.emplace_back(room_.data(), room_.data() + size); }

  void flush() override {
    for (Packet& datagram : std::exchange(queue_, {})) {
      own_.sent.push_back(datagram);
      for (const Duration delay : own_.deliveries ? own_.deliveries(datagram) : std::vector{0ns}) {
        peer_.inbox.emplace(now_ + SimulatedCable::kLatency + delay, datagram);
      }
    }
  }

  void receive(Sink& sink) override {
    while (!own_.inbox.empty() && own_.inbox.begin()->first <= now_) {
      sink.on_datagram(own_.inbox.extract(own_.inbox.begin()).mapped());
    }
  }

  Carrier maintain(Instant /*now*/, bool /*link_is_up*/) override { return Carrier::kUnchanged; }
  Deadline prepare_to_sleep(Instant /*now*/) override { return std::nullopt; }
  std::optional<int> descriptor() const override { return std::nullopt; }
  Capacity capacity() const override { return own_.capacity; }
  std::string description() const override { return "simulated"; }

 private:
  const Instant& now_;
  End& own_;
  End& peer_;
  Packet room_;
  std::vector<Packet> queue_;
};

bool is_of(Header::Type type, const Packet& datagram) {
  return Datagram::parse(datagram)->header.type == type;
}

bool is_running(const End& end) { return end.trunk && !end.is_stopped; }

}  // namespace

std::size_t End::count_sent(Header::Type type) const {
  return std::ranges::count_if(sent, [=](const Packet& each) { return is_of(type, each); });
}

void End::lose_if(std::function<bool(const Packet&)> is_lost) {
  deliveries = [is_lost = std::move(is_lost)](const Packet& datagram) {
    return std::vector<Duration>(is_lost(datagram) ? 0 : 1);
  };
}

void End::lose_one_after(int spared) {
  lose_if([spared](const Packet& datagram) mutable {
    return is_of(Header::Type::kTraffic, datagram) && spared-- == 0;
  });
}

SimulatedCable::~SimulatedCable() {
  kill(a);
  kill(b);
}

void SimulatedCable::start(End& end) {
  kill(end);
  end.inbox.clear();
  auto medium = std::make_unique<SimulatedMedium>(now, end, &end == &a ? b : a);
  const RandomSource random = [this](MutableBytes bytes) {
    std::ranges::generate(bytes, [this] { return static_cast<std::uint8_t>(random_.next()); });
  };
  end.trunk = std::make_unique<Trunk>(end.identity, end.key, random, std::move(medium), end.heard);
}

void SimulatedCable::kill(End& end) {
  auto deliveries = std::move(end.deliveries);
  end.lose_if([](const Packet&) { return true; });
  end.trunk.reset();
  end.deliveries = std::move(deliveries);
}

bool SimulatedCable::connect() {
  for (End* end : {&a, &b}) {
    if (!end->trunk) start(*end);
  }
  return run_until([this] { return a.trunk->is_up() && b.trunk->is_up(); });
}

Deadline SimulatedCable::wake_time(End& end) const {
  if (!is_running(end)) return std::nullopt;
  const Instant asked = end.trunk->prepare_to_sleep(now);
  return end.inbox.empty() ? asked : std::min(asked, end.inbox.begin()->first);
}

bool SimulatedCable::run_until(const std::function<bool()>& is_done, Duration limit) {
  constexpr int kMaxTurnsAtOneTime = 100;
  const Instant end_of_time = now + limit;
  for (int turns = 0; !is_done(); ++turns) {
    // First, since what one end flushes changes the other's time.
    if (is_running(b)) b.trunk->flush(now);
    const Deadline wake_a = wake_time(a);
    const Deadline wake_b = wake_time(b);
    const Instant next = *earliest(earliest(wake_a, wake_b), end_of_time + 1ns);
    if (next > now) turns = 0;
    if (turns > kMaxTurnsAtOneTime) throw std::logic_error("a trunk keeps its owner awake");
    now = std::clamp(next, now, end_of_time);
    if (next > end_of_time) return false;
    (wake_a == next ? a : b).trunk->poll(now);
  }
  return true;
}

void SimulatedCable::run_for(Duration duration) {
  std::ignore = run_until([] { return false; }, duration);
}

bool SimulatedCable::send(End& from, Bytes packet) {
  return run_until([&] { return from.trunk->send_packet(packet); });
}

}  // namespace ibemu::trunk
