#include "trunk/protocol/crypto.h"

#include <gcrypt.h>
#include <gpg-error.h>

#include <cstring>
#include <stdexcept>
#include <string>

namespace ibemu::trunk {
namespace {

void check_gcrypt(gcry_error_t error) {
  if (error != 0) throw std::runtime_error(std::string{"libgcrypt: "} + gpg_strerror(error));
}

/// Initialises the library on first use, so that a daemon with no encrypted trunk never pays for
/// that.
void start_gcrypt() {
  [[maybe_unused]] static const bool has_started = [] {
    gcry_check_version(nullptr);
    check_gcrypt(gcry_control(GCRYCTL_DISABLE_SECMEM, 0));
    check_gcrypt(gcry_control(GCRYCTL_INITIALIZATION_FINISHED, 0));
    return true;
  }();
}

Key hmac_sha256(Bytes key, std::initializer_list<Bytes> parts) {
  gcry_md_hd_t opened = nullptr;
  check_gcrypt(gcry_md_open(&opened, GCRY_MD_SHA256, GCRY_MD_FLAG_HMAC));
  const std::unique_ptr<gcry_md_handle, void (*)(gcry_md_hd_t)> hmac{opened, gcry_md_close};
  check_gcrypt(gcry_md_setkey(hmac.get(), key.data(), key.size()));
  for (const Bytes part : parts) gcry_md_write(hmac.get(), part.data(), part.size());
  Key digest;
  std::memcpy(digest.bytes.data(), gcry_md_read(hmac.get(), GCRY_MD_SHA256), Key::kSize);
  return digest;
}

gcry_cipher_hd_t open_cipher() {
  start_gcrypt();
  gcry_cipher_hd_t handle = nullptr;
  check_gcrypt(gcry_cipher_open(&handle, GCRY_CIPHER_AES128, GCRY_CIPHER_MODE_OCB, 0));
  return handle;
}

}  // namespace

/// libgcrypt has HKDF only from 1.11. For one block of output it is these two steps.
Key derive_key(Bytes secret, Bytes salt, Bytes info) {
  start_gcrypt();
  const Key extracted = hmac_sha256(salt, {secret});
  return hmac_sha256(extracted.bytes, {info, bytes_of("\x01")});
}

Aead::Aead(std::span<const std::uint8_t, kKeySize> key)
    : handle_(open_cipher(), gcry_cipher_close) {
  check_gcrypt(gcry_cipher_setkey(handle_.get(), key.data(), key.size()));
}

void Aead::start(const Nonce& nonce, Bytes associated) {
  check_gcrypt(gcry_cipher_setiv(handle_.get(), nonce.data(), nonce.size()));
  check_gcrypt(gcry_cipher_authenticate(handle_.get(), associated.data(), associated.size()));
  check_gcrypt(gcry_cipher_final(handle_.get()));
}

void Aead::encrypt(const Nonce& nonce, Bytes associated, MutableBytes text, MutableBytes tag) {
  start(nonce, associated);
  check_gcrypt(gcry_cipher_encrypt(handle_.get(), text.data(), text.size(), nullptr, 0));
  check_gcrypt(gcry_cipher_gettag(handle_.get(), tag.data(), tag.size()));
}

bool Aead::decrypt(const Nonce& nonce, Bytes associated, Bytes text, Bytes tag,
                   MutableBytes plaintext) {
  start(nonce, associated);
  check_gcrypt(gcry_cipher_decrypt(handle_.get(), plaintext.data(), plaintext.size(), text.data(),
                                   text.size()));
  return gcry_cipher_checktag(handle_.get(), tag.data(), tag.size()) == 0;
}

}  // namespace ibemu::trunk
