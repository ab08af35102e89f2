#include "wire/causes/cause.h"

#include <algorithm>
#include <functional>

#include "wire/causes/tree.h"

namespace ibemu {

std::optional<Cause> Cause::parse(Bytes bytes) {
  // The copy is what is checked, since the original may be in memory that another process changes.
  Cause cause;
  cause.append(bytes);
  if (!causes::is_well_formed(cause.bytes())) return std::nullopt;
  return cause;
}

causes::LineId Cause::line() const {
  return causes::LineId{empty() ? 0 : load_be<std::uint32_t>(bytes(), 0)};
}

std::uint64_t Cause::hash() const {
  const Bytes all = bytes();
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(all.data()), all.size()});
}

bool Cause::operator==(const Cause& other) const {
  return std::ranges::equal(bytes(), other.bytes());
}

void Cause::append(Bytes more) {
  if (spilled_.empty() && more.size() <= local_.size() - size_) {
    std::ranges::copy(more, local_.begin() + size_);
    size_ += more.size();
    return;
  }
  if (spilled_.empty()) spilled_.assign(local_.begin(), local_.begin() + size_);
  size_ = 0;  // A move takes `spilled_` away, and must leave an empty cause behind.
  spilled_.insert(spilled_.end(), more.begin(), more.end());
}

namespace causes {

void Encoder::put_line(LineId line) {
  std::array<std::uint8_t, sizeof line> bytes{};
  store_be<sizeof line>(bytes, 0, static_cast<std::uint32_t>(line));
  cause_.append(bytes);
}

void Encoder::put_number(std::uint64_t number) {
  std::array<std::uint8_t, 10> bytes{};
  std::size_t size = 0;
  for (; number >= 0x80; number >>= 7) bytes[size++] = static_cast<std::uint8_t>(number | 0x80);
  bytes[size++] = static_cast<std::uint8_t>(number);
  cause_.append({bytes.data(), size});
}

void Encoder::put_text(std::string_view text) {
  text = text.substr(0, Cause::kMaxText);
  put_number(text.size());
  cause_.append(bytes_of(text));
}

void Encoder::put_cause(const Cause& cause) {
  cause.empty() ? put_line(LineId{}) : cause_.append(cause.bytes());
}

}  // namespace causes

PackedCause::PackedCause(const Cause& cause) {
  const Bytes bytes = cause.bytes();
  if (bytes.size() > bytes_.size()) return;
  size_ = static_cast<std::uint8_t>(bytes.size());
  std::ranges::copy(bytes, bytes_.begin());
}

Cause PackedCause::unpack() const { return Cause::parse({bytes_.data(), size_}).value_or(Cause{}); }

}  // namespace ibemu
