#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "wire/bytes.h"

namespace ibemu {

namespace causes {
/// Names a line of a catalogue. It is a hash of the line's enumerator, so it does not change when
/// other lines come and go. Zero names no line.
enum class LineId : std::uint32_t {};
class Encoder;
}  // namespace causes

/// Why something failed, or what the program saw of it, as data: a line of a catalogue and its
/// arguments, among which may be the cause behind it. The constants of the catalogues make one
/// (see line.h), and render.h turns it into English. The default value is empty, for "not known".
///
/// It is a value that owns all it refers to, and is always well formed. Making or copying one
/// allocates only if it holds long texts or lists, which nothing on the data path does.
class Cause {
 public:
  /// A longer text argument is cut off.
  static constexpr std::size_t kMaxText = 1024;

  Cause() = default;

  /// Reads what bytes() has given. The input need not be trusted: it returns nothing if malformed.
  static std::optional<Cause> parse(Bytes bytes);
  /// Returns the form in which it crosses shared memory or a trunk. It is valid while the cause is
  /// unchanged.
  Bytes bytes() const { return spilled_.empty() ? Bytes{local_.data(), size_} : Bytes{spilled_}; }

  bool empty() const { return bytes().empty(); }
  /// Returns the outermost line, which can be compared with a constant of a catalogue.
  causes::LineId line() const;
  std::uint64_t hash() const;
  bool operator==(const Cause& other) const;

 private:
  friend class causes::Encoder;  // It alone may add bytes unchecked.

  void append(Bytes more);

  std::array<std::uint8_t, 103> local_{};
  std::uint8_t size_ = 0;
  std::vector<std::uint8_t> spilled_;  ///< Holds all the bytes, once `local_` is too small.
};

namespace causes {

/// Writes the bytes of a Cause: the line's id, and then each argument in turn. Only Line may use
/// it, since only that checks the arguments. tree.cpp reads what it writes.
class Encoder {
 public:
  explicit Encoder(LineId line) { put_line(line); }

  /// Seven bits go in each byte, the lowest first, and the top bit says that more follow.
  void put_number(std::uint64_t number);
  void put_text(std::string_view text);
  void put_cause(const Cause& cause);
  Cause finish() { return std::move(cause_); }

 private:
  void put_line(LineId line);

  Cause cause_;
};

}  // namespace causes

/// A cause as plain data of a fixed size, for a table in shared memory.
class PackedCause {
 public:
  PackedCause() = default;
  /// Packs an empty cause if `cause` does not fit.
  explicit PackedCause(const Cause& cause);

  /// Returns an empty cause if the memory has been overwritten with nonsense.
  Cause unpack() const;

 private:
  std::uint8_t size_ = 0;
  std::array<std::uint8_t, UINT8_MAX> bytes_{};
};

}  // namespace ibemu
