// The two primitives of encrypted trunks, from libgcrypt.
//
// A trunk's bandwidth is mostly the cipher's. On datagrams of 1,400 bytes, libgcrypt's OCB is four
// times as fast as AES-GCM or ChaCha20-Poly1305 in Debian 12's OpenSSL or libsodium.
#pragma once

#include <array>
#include <memory>

#include "trunk/base/key.h"
#include "wire/bytes.h"

struct gcry_cipher_handle;

namespace ibemu::trunk {

/// Derives a key by HKDF with SHA-256 (RFC 5869).
Key derive_key(Bytes secret, Bytes salt, Bytes info);

/// Authenticated encryption with AES-128 in OCB mode (RFC 7253), under one key. Every call changes
/// the cipher's state, so use an object from one thread at a time.
class Aead {
 public:
  static constexpr std::size_t kKeySize = 16;
  static constexpr std::size_t kTagSize = 16;
  /// Text and associated data go fastest in multiples of this.
  static constexpr std::size_t kBlockSize = 16;
  using Nonce = std::array<std::uint8_t, 12>;

  /// Throws std::runtime_error if the library refuses, as it does in FIPS mode.
  explicit Aead(std::span<const std::uint8_t, kKeySize> key);

  /// Encrypts `text` in place. No nonce may be used twice with one key.
  void encrypt(const Nonce& nonce, Bytes associated, MutableBytes text, MutableBytes tag);
  /// Decrypts `text` into `plaintext`, and returns whether the tag is right. If it is not,
  /// `plaintext` must not be used.
  [[nodiscard]] bool decrypt(const Nonce& nonce, Bytes associated, Bytes text, Bytes tag,
                             MutableBytes plaintext);

 private:
  void start(const Nonce& nonce, Bytes associated);

  std::unique_ptr<gcry_cipher_handle, void (*)(gcry_cipher_handle*)> handle_;
};

}  // namespace ibemu::trunk
