#include "trunk/protocol/datagram_cipher.h"

namespace ibemu::trunk {
namespace {

Aead::Nonce nonce_of(std::uint64_t number) {
  Aead::Nonce nonce{};
  store_be<sizeof number>(nonce, nonce.size() - sizeof number, number);
  return nonce;
}

}  // namespace

Aead DatagramCipher::aead_for(std::uint64_t generation) const {
  std::array<std::uint8_t, sizeof generation> salt{};
  store_be<sizeof generation>(salt, 0, generation);
  const Key key = derive_key(secret_.bytes, salt, bytes_of("ibemu trunk datagrams"));
  return Aead{std::span{key.bytes}.first<Aead::kKeySize>()};
}

void DatagramCipher::encrypt(std::uint64_t number, MutableBytes datagram) {
  if (const std::uint64_t generation = number / kDatagramsPerKey; generation != generation_) {
    aead_ = aead_for(generation);
    generation_ = generation;
  }
  const MutableBytes rest = datagram.subspan(Header::kSize);
  aead_.encrypt(nonce_of(number), datagram.first(Header::kSize),
                rest.first(rest.size() - Aead::kTagSize), rest.last(Aead::kTagSize));
}

std::optional<Bytes> DatagramCipher::decrypt(const Datagram& datagram, MutableBytes room) {
  const Bytes rest = datagram.body();
  if (rest.size() < Aead::kTagSize || rest.size() > room.size()) return std::nullopt;
  const MutableBytes body = room.first(rest.size() - Aead::kTagSize);
  const std::uint64_t number = datagram.header.number;
  const std::uint64_t generation = number / kDatagramsPerKey;
  // The number may be forged, so another key is kept only once it has proved right.
  std::optional<Aead> other;
  if (generation != generation_) other = aead_for(generation);
  Aead& aead = other ? *other : aead_;
  if (!aead.decrypt(nonce_of(number), datagram.bytes.first(Header::kSize), rest.first(body.size()),
                    rest.last(Aead::kTagSize), body)) {
    return std::nullopt;
  }
  if (other) {
    aead_ = std::move(*other);
    generation_ = generation;
  }
  return body;
}

}  // namespace ibemu::trunk
