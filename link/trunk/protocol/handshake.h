// How the two ends of a trunk find each other.
//
// An end that is down sends hellos, which name the incarnation that it last heard. It is up once a
// greeting names its own. Such a greeting is padded to the size of the largest datagram, so a link
// never comes up over a path that would lose its traffic.
//
// An end takes a new incarnation whenever it goes down. That makes all that is in flight stale, and
// its next hello takes the other end down too.
#pragma once

#include "link/trunk/protocol/datagram.h"

namespace ibemu::link::trunk {

/// What two ends have agreed on.
struct Terms {
  Incarnation own;
  Incarnation peer;
  std::size_t datagram_size = 0;
  std::uint32_t send_window = 0;
  std::uint32_t receive_window = 0;
  Duration heartbeat{};
};

class Handshake {
 public:
  Handshake(Identity identity, std::uint32_t run, Medium& medium);

  /// Checks a hello or a welcome. One that fails is counted, and may change the cause.
  std::optional<Greeting> check(const Datagram& datagram);
  /// Takes note of a greeting that passed. Returns the terms if it names this end.
  std::optional<Terms> accept(Instant now, const Header& header, const Greeting& greeting);
  void reject_version(unsigned version);
  /// The link has gone down.
  void start_again(std::string cause);

  /// Sends the greeting that is due, if any.
  void transmit(Instant now, bool link_is_up);
  Deadline deadline(bool link_is_up) const;

  const Identity& identity() const { return identity_; }
  /// Why the link is down, if it is.
  const std::string& cause() const { return cause_; }

 private:
  struct Heard {
    Incarnation incarnation;
    std::size_t datagram_size;  ///< That both ends can take.
    Instant when;
  };

  std::nullopt_t reject(Discard reason, std::string cause);
  void send(Header::Type type);

  Identity identity_;
  Incarnation own_;
  Medium& medium_;
  std::optional<Heard> heard_;
  Incarnation last_greeter_;  ///< Unlike heard_, it does not lapse.
  bool owes_answer_ = false;
  Instant next_hello_;
  std::string cause_ = "nothing has been heard from the peer";
};

}  // namespace ibemu::link::trunk
