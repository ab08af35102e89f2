// What crosses a trunk's medium. Numbers are big-endian. Nothing is encrypted or authenticated.
//
// A datagram starts with a header, whose first five bytes are the same in every version:
//
//    0  "IBTK"
//    4  version
//    5  type
//    6  length of the datagram, since Ethernet pads short frames
//    8  the sender's incarnation
//   16  the receiver's incarnation, or zero if the sender has heard none
//   24  sequence: this datagram's number if it is traffic, or else that of the next traffic
//   28  the sequence number that the sender expects next
//   32  the offset in the stream of messages that the sender expects next
//
// The body of a hello or a welcome is a greeting:
//
//    0  the largest datagram that the sender can receive (2 bytes)
//    2  its window, in datagrams (2)
//    4  its timeout, in milliseconds (4)
//    8  its side of the cable, 0 or 1 (1)
//    9  the fabric's name and then the cable's, each after a byte for its length; then padding
//
// The body of traffic is chunks, end to end:
//
//    0  kind
//    1  1 if the chunk begins a frame, plus 2 if it ends one
//    2  length of what follows
//
// A frame is a packet and its VCRC, or a flow-control packet. It starts wherever the last one
// ended and runs on into as many datagrams as it takes. So small frames share a datagram, and all
// of a burst's datagrams but the last are full, which is what segmentation offload needs.
//
// A chunk of the stream is an offset (4 bytes) and the bytes from there on. In the stream, each
// message follows its length (4 bytes).
#pragma once

#include "link/trunk/identity.h"
#include "link/trunk/medium.h"
#include "wire/packet.h"
#include "wire/result.h"

namespace ibemu::link::trunk {

inline constexpr std::uint8_t kVersion = 2;
inline constexpr std::size_t kMaxFrameSize = wire::kMaxPacketSize + wire::kVcrcSize;

/// A count of datagrams or of bytes, which wraps. It starts just short of that, so that wrapping is
/// no rare event.
struct Serial {
  static constexpr std::size_t kSize = 4;

  std::uint32_t value = 0xFFFF'FF00;

  Serial operator+(std::size_t count) const { return {static_cast<std::uint32_t>(value + count)}; }
  /// Negative if `other` is the later.
  std::int64_t operator-(Serial other) const {
    return static_cast<std::int32_t>(value - other.value);
  }
  bool operator==(const Serial&) const = default;
};

/// One end, from one time that its link goes down to the next.
struct Incarnation {
  std::uint32_t run = 0;    ///< Random, and new for each start of a daemon.
  std::uint32_t epoch = 0;  ///< From 1.

  bool operator==(const Incarnation&) const = default;
};

/// How far an end has come with what the other sends.
struct Progress {
  Serial sequence;
  Serial stream;
};

struct Header {
  static constexpr std::size_t kSize = 36;
  enum class Type : std::uint8_t {
    kHello,    ///< From an end that is down. It asks for an answer.
    kWelcome,  ///< The answer of an end that is up.
    kGoodbye,
    kTraffic,
    kReport,  ///< A bare header: an acknowledgement, or a heartbeat.
    kProbe,   ///< A report that asks for one in return.
  };

  Type type = Type::kHello;
  Incarnation from;
  Incarnation to;
  Serial sequence;
  Progress received;

  /// `datagram` is the whole of it, since that gives the length.
  void write(MutableBytes datagram) const;
};

struct Datagram {
  Header header;
  Bytes body;

  static Result<Datagram, Discard> parse(Bytes bytes);
  /// Of bytes that parse() found to be of the wrong version.
  static unsigned version_of(Bytes bytes) { return bytes[4]; }
};

struct Greeting {
  Identity identity;
  Capacity capacity;

  static std::optional<Greeting> parse(Bytes body);
  /// Returns the size, which leaves room for a header in the smallest datagram.
  std::size_t write(MutableBytes body) const;
};

struct Chunk {
  static constexpr std::size_t kHeaderSize = 4;
  enum class Kind : std::uint8_t { kPacket, kFlowControl, kStream };

  Kind kind = Kind::kPacket;
  bool begins = true;
  bool ends = true;
  Bytes bytes;

  /// Takes the first chunk off `body`.
  static std::optional<Chunk> take(Bytes& body);
  /// Writes the header, for `bytes` that are in place after it.
  void write_header(MutableBytes room) const;
};

}  // namespace ibemu::link::trunk
