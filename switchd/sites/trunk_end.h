#pragma once

#include <deque>
#include <variant>

#include "fabric/fabric.h"
#include "ipc/control/control.h"
#include "switchd/base/event_loop.h"
#include "trunk/open.h"

namespace ibemu::switchd::sites {

/// Joins a port of the fabric to a trunk. The trunk also carries the daemons' own mail, whatever
/// the state of the InfiniBand link.
class TrunkEnd final : private trunk::Listener {
 public:
  /// It must only take notes.
  class Mailbox {
   public:
    virtual ~Mailbox() = default;

    virtual void on_connection(TrunkEnd& end, bool connected) = 0;
    virtual void on_mail(TrunkEnd& from, ipc::Json message) = 0;
  };

  /// `signature` is signature_of() the topology, and `side` is this end's index in the trunk's.
  TrunkEnd(EventLoop& loop, fabric::Fabric& fabric, const std::string& signature,
           const TrunkSpec& spec, std::size_t side, const trunk::KeySource& key, Mailbox& mailbox);

  PortId port() const { return port_; }
  bool is_connected() const { return trunk_->is_up(); }
  trunk::Status status() const;
  std::optional<trunk::Discard> refusal() const { return trunk_->refusal(); }

  void send(Bytes packet);
  void send(const wire::FlowControl& packet);
  void send(const fabric::LinkOffer& offer);
  /// `message` is an object with a "type". Returns false if it cannot be sent.
  bool mail(const ipc::Json& message);
  void count_malformed() { ++discards_[trunk::Discard::kMalformed]; }

  /// As Trunk's.
  bool poll(Instant now);
  void flush(Instant now) { trunk_->flush(now); }
  Instant prepare_to_sleep(Instant now);

 private:
  using Frame = std::variant<std::vector<std::uint8_t>, wire::FlowControl>;

  void on_up() override;
  void on_down(std::string_view cause) override;
  void on_room() override;
  void on_packet(Bytes packet) override { fabric_.receive_from_trunk(now_, port_, packet); }
  void on_flow_control(const wire::FlowControl& packet) override {
    fabric_.receive_from_trunk(now_, port_, packet);
  }
  void on_message(std::string_view text) override;
  void keep(Frame frame);

  fabric::Fabric& fabric_;
  PortId port_;
  Mailbox& mailbox_;
  std::unique_ptr<trunk::Trunk> trunk_;
  std::optional<Watch> watch_;
  std::deque<Frame> waiting_;  ///< For room on the trunk.
  trunk::Discards discards_;
  Instant now_;
  Instant next_repeat_;
  Duration repeat_interval_{};
};

}  // namespace ibemu::switchd::sites
