#include <deque>
#include <iostream>

#include "tests/trunk/drive.h"
#include "tests/trunk/far_end.h"
#include "tests/trunk/recorder.h"

namespace ibemu::trunk {
namespace {

class Echo final : Listener {
 public:
  explicit Echo(const Plug& plug)
      : trunk_(open_trunk(plug.identity(), plug.settings(), test_key, *this)) {}

  bool run() {
    return drive(*trunk_, [this] { return has_quit_; }, std::chrono::hours{1});
  }

 private:
  using Frame = std::variant<Packet, wire::FlowControl>;

  void on_up() override {}
  void on_down(std::string_view /*cause*/) override { waiting_.clear(); }
  void on_room() override {
    while (!waiting_.empty() && send(waiting_.front())) waiting_.pop_front();
  }

  void on_packet(Bytes packet) override {
    if (count_) {
      ++*count_;
    } else if (!waiting_.empty() || !trunk_->send_packet(packet)) {
      waiting_.emplace_back(Packet{packet.begin(), packet.end()});
    }
  }

  void on_flow_control(const wire::FlowControl& packet) override {
    if (!waiting_.empty() || !trunk_->send_flow_control(packet)) waiting_.emplace_back(packet);
  }

  void on_message(std::string_view message) override {
    if (message == kQuit) {
      has_quit_ = true;
    } else if (message == kCount) {
      count_ = count_.value_or(0);
      std::ignore = trunk_->send_message(std::to_string(*count_));
    } else {
      std::ignore = trunk_->send_message(message);
    }
  }

  bool send(const Frame& frame) {
    const auto* packet = std::get_if<Packet>(&frame);
    return packet != nullptr ? trunk_->send_packet(*packet)
                             : trunk_->send_flow_control(std::get<wire::FlowControl>(frame));
  }

  std::deque<Frame> waiting_;
  std::optional<std::uint64_t> count_;
  bool has_quit_ = false;
  std::unique_ptr<Trunk> trunk_;
};

}  // namespace
}  // namespace ibemu::trunk

int main(int argc, char** argv) try {
  using namespace ibemu::trunk;
  return Echo{Plug::from_words({argv + 1, argv + argc})}.run() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "the far end failed: " << error.what() << '\n';
  return 1;
}
