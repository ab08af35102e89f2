// One end of a cable between two daemons.
//
// It carries packets and flow-control packets, which only a faulty medium loses, and messages,
// which are never lost while the link stays up. All three arrive in the order in which they were
// sent, except that a message which had to be sent again comes after frames that followed it.
//
// With a key, all that it sends is encrypted, and it acts on nothing but what the peer has sent
// with the same key, for this link, for the first time.
//
// A trunk does no I/O but through its medium (trunk/media.h), reads no clock, allocates
// nothing for a frame, and belongs to the thread that made it. `now` never decreases. Its owner
// does this:
//
//   each turn               poll(), any number of sends, flush()
//   before it sleeps        prepare_to_sleep(), and wakes by the time that gives
//   descriptor() readable   handle_readable()
#pragma once

#include <memory>
#include <vector>

#include "trunk/base/identity.h"
#include "trunk/base/listener.h"
#include "trunk/base/medium.h"
#include "trunk/protocol/receiver.h"
#include "trunk/protocol/replay_window.h"
#include "trunk/protocol/sender.h"

namespace ibemu::trunk {

struct Status {
  bool is_up = false;
  std::string medium;  ///< Which back end is in use, as in "udp (io_uring)".
  std::string cause;   ///< Why the link is down, in words. Empty while it is up.
  std::uint64_t downs = 0;
  Discards discards;
};

class Trunk : private Medium::Sink {
 public:
  /// `key` is null only for a medium that nobody else can reach. It must outlive the trunk, and may
  /// change between calls, which a link that is up does not notice.
  /// Throws std::invalid_argument if the identity is out of bounds.
  Trunk(Identity identity, const Key* key, RandomSource random, std::unique_ptr<Medium> medium,
        Listener& listener);
  Trunk(const Trunk&) = delete;
  /// Tells the peer, so that it need not wait for its timeout.
  virtual ~Trunk();

  bool is_up() const final { return link_.has_value(); }
  /// Whether the next packet or flow-control packet, of any size, would be taken.
  bool can_send() const { return link_ && link_->sender.is_clear(); }

  /// These two return can_send(), and copy the packet if so. If not, wait for on_room() or on_up().
  /// A packet is LRH through ICRC.
  [[nodiscard]] bool send_packet(Bytes packet);
  [[nodiscard]] bool send_flow_control(const wire::FlowControl& packet);
  /// Needs no room. Returns false if the link is down, or past kMaxMessageSize or
  /// kMaxMessageBacklog. Frames wait until the message has gone out.
  [[nodiscard]] bool send_message(std::string_view message);
  /// Ends a burst: what was sent may not leave before this. It is cheap when there is nothing.
  void flush(Instant now);

  /// Receives a burst, runs the timers and flushes. Returns true if there was more than heartbeats.
  bool poll(Instant now);
  /// As poll(), and takes the input that made the descriptor readable.
  bool handle_readable(Instant now);
  /// Flushes, and returns the time of the next poll(), which may have passed.
  [[nodiscard]] Instant prepare_to_sleep(Instant now);
  /// The same for the trunk's whole life. A medium that can only be polled has none.
  std::optional<int> descriptor() const { return medium_->descriptor(); }

  Status status() const;
  /// If the link is down because the peer's greetings are refused, the reason for that.
  std::optional<Discard> refusal() const { return link_ ? std::nullopt : handshake_.refusal(); }

 private:
  /// What lasts only while the link is up.
  struct Link {
    Link(Instant now, const Terms& agreed, Medium& medium, Listener& listener);

    Terms terms;
    Receiver receiver;
    Sender sender;
    std::optional<DatagramCipher> cipher;  ///< For what is received.
    ReplayWindow replay_window;
    Instant last_heard;
  };

  void on_datagram(Bytes bytes) override;
  void handle_greeting(const Datagram& datagram);
  void handle_in_link(const Datagram& datagram);
  tl::expected<Bytes, Discard> authenticate(const Datagram& datagram);
  std::optional<Discard> admit(const Header& header);
  bool send_frame(Chunk::Kind kind, Bytes body, Bytes trailer);
  void attend();
  void offer_room();
  void reset(const std::string& cause);
  void go_down(const std::string& cause);

  std::unique_ptr<Medium> medium_;
  Listener& listener_;
  Handshake handshake_;
  std::optional<Link> link_;
  std::vector<std::uint8_t> plaintext_;  ///< Room for the body of the datagram that is being read.
  Instant now_;
  Instant next_attendance_;
  bool owes_room_ = false;  ///< can_send() has been false since the listener last heard.
  bool worked_ = false;
  std::uint64_t downs_ = 0;
};

}  // namespace ibemu::trunk
