// How the two ends of a trunk find each other, and agree on keys.
//
// An end that is down sends hellos, which name the incarnation that it last heard. It is up once a
// hello or a welcome names its own. Such a greeting is padded to the size of the largest datagram,
// so a link never comes up over a path that would lose its traffic.
//
// An end takes a new, random incarnation whenever it goes down, and so comes up once with each.
// A recorded greeting therefore never names it, and all that is in flight becomes stale. The keys
// of the link are derived from both incarnations, so they are new each time too.
//
// A hello from another incarnation may mean that the peer has restarted, or may be a recording.
// An end that is up therefore stays up, and answers with a challenge from the incarnation that it
// would take next. Only an end that is down answers a challenge, and only that answer takes the
// link down.
#pragma once

#include <functional>

#include "trunk/base/key.h"
#include "trunk/protocol/datagram.h"

namespace ibemu::trunk {

/// Fills its argument with bytes that nobody can predict.
using RandomSource = std::function<void(MutableBytes)>;

/// The secrets of one link's two directions.
struct SessionKeys {
  Key sending;
  Key receiving;
};

/// The parameters of a link, on which its two ends have agreed.
struct Terms {
  Incarnation own;
  Incarnation peer;
  std::optional<SessionKeys> keys;  ///< These are set only on an encrypted trunk.
  std::size_t datagram_size = 0;
  /// The two windows count datagrams.
  std::uint32_t send_window = 0;
  std::uint32_t receive_window = 0;
  /// This end must send something at least this often.
  Duration heartbeat{};
};

/// One end's side of the handshake described above. It sends greetings through the medium, and
/// counts there those that it refuses. It calls nothing else but `random`, reads no clock and has
/// no lock. Its Trunk keeps the state of the link, and passes that in.
class Handshake {
 public:
  /// `key` is null on an unencrypted trunk. It and the medium must outlive the handshake. Throws
  /// std::invalid_argument if the identity's names or timeout are out of bounds.
  Handshake(Identity identity, const Key* key, RandomSource random, Medium& medium);

  /// Authenticates and checks a greeting, and may use `room` to decrypt it. If it fails, this
  /// counts it, sets cause() and returns nothing.
  std::optional<Greeting> check(const Datagram& datagram, MutableBytes room);
  /// Takes a greeting that has passed check() while the link is up. Returns true if it proves that
  /// the peer has left the link.
  [[nodiscard]] bool handle_while_up(const Header& header);
  /// Takes a greeting that has passed check() while the link is down. Returns the terms if it
  /// brings the link up.
  std::optional<Terms> handle_while_down(Instant now, const Header& header,
                                         const Greeting& greeting);
  /// Counts a datagram of another protocol version, and sets cause().
  void reject_version(unsigned version);
  /// Takes a new incarnation, because the link has gone down.
  void start_again(std::string cause);

  /// Sends the greetings that are due, if any.
  void transmit(Instant now, bool link_is_up);
  /// Returns when transmit() next has something to send.
  Deadline deadline(bool link_is_up) const;

  const Identity& identity() const { return identity_; }
  /// Returns why the link is down, in words. It has no meaning while the link is up.
  const std::string& cause() const { return cause_; }
  /// Returns the reason for the refusal, if the link is down because a greeting was refused.
  std::optional<Discard> refusal() const { return refusal_; }

 private:
  /// The end whose greeting was last accepted.
  struct Heard {
    Incarnation incarnation;
    std::size_t datagram_size;  ///< The largest size that both ends can receive.
    Instant when;
  };

  Incarnation draw_incarnation(std::uint32_t run) const;
  std::optional<SessionKeys> session_keys(const Incarnation& peer) const;
  std::nullopt_t reject(Discard reason, std::string cause);
  void send(Header header, std::size_t least_size);

  Identity identity_;
  const Key* key_;
  RandomSource random_;
  Medium& medium_;
  Incarnation own_;
  Incarnation next_;  ///< The incarnation to take next, which only a challenge reveals.
  std::uint64_t greetings_sent_ = 0;

  std::optional<Heard> heard_;  ///< While the link is up, this is the peer.
  Header last_greeting_;        ///< Unlike `heard_`, this does not expire.
  bool owes_answer_ = false;
  Instant next_hello_;
  std::optional<Incarnation> to_challenge_;
  Instant next_challenge_;

  std::string cause_ = "nothing has been heard from the peer";
  std::optional<Discard> refusal_;
};

}  // namespace ibemu::trunk
