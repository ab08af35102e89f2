#pragma once

#include "trunk/protocol/crypto.h"
#include "trunk/protocol/datagram.h"

namespace ibemu::trunk {

/// Encrypts or decrypts the datagrams that one end sends under one secret. The body is encrypted,
/// the tag after it covers the header too, and the header's number is the nonce. Use an object from
/// one thread at a time.
class DatagramCipher {
 public:
  /// Each run of this many numbers has a key of its own. A key therefore covers at most 2^36
  /// blocks, however long a link stays up, and RFC 7253 allows 2^48.
  static constexpr std::uint64_t kDatagramsPerKey = std::uint64_t{1} << 26;

  explicit DatagramCipher(const Key& secret) : secret_(secret), aead_(aead_for(0)) {}

  /// Encrypts in place. `datagram` consists of a header with this number, a body, and room for the
  /// tag.
  void encrypt(std::uint64_t number, MutableBytes datagram);
  /// Decrypts the body into `room` and returns it, or returns nothing if the datagram is not
  /// authentic.
  std::optional<Bytes> decrypt(const Datagram& datagram, MutableBytes room);

 private:
  Aead aead_for(std::uint64_t generation) const;

  Key secret_;
  std::uint64_t generation_ = 0;  ///< The run of numbers whose key `aead_` has.
  Aead aead_;
};

}  // namespace ibemu::trunk
