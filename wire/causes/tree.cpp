#include "wire/causes/tree.h"

#include <limits>

namespace ibemu::causes {
namespace {

/// Reads what an Encoder has written. After the first error it reads nothing more.
class Decoder {
 public:
  Decoder(Bytes bytes, unsigned max_depth) : rest_(bytes), depth_left_(max_depth) {}

  Tree take_tree() {
    const Bytes id = take(sizeof(LineId));
    const LineId line{id.empty() ? 0 : load_be<std::uint32_t>(id, 0)};
    if (line == LineId{}) return {};
    Tree tree{find_line(line)};
    if (tree.line == nullptr || depth_left_ == 0) {
      fail();
      return {};
    }
    --depth_left_;
    std::string_view english = tree.line->english;
    while (const auto placeholder = take_segment(english).placeholder)
      tree.arguments.push_back(take_argument(*placeholder));
    ++depth_left_;
    return tree;
  }

  bool has_read_all() const { return !has_failed_ && rest_.empty(); }

 private:
  Argument take_argument(const Placeholder& placeholder) {
    using enum Format;
    const Format format = placeholder.format;
    Argument argument{placeholder};
    if (format == kText || format == kName) {
      const Bytes text = take(take_number());
      argument.text = {reinterpret_cast<const char*>(text.data()), text.size()};
    } else if (format == kCause || format == kDetail || format == kList) {
      for (auto left = format == kList ? take_number() : 1; left > 0 && !has_failed_; --left)
        argument.parts.push_back(take_tree());
    } else {
      argument.number = take_number();
      if (format == kGid) argument.guid = take_number();
    }
    return argument;
  }

  std::uint64_t take_number() {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const Bytes byte = take(1);
      if (byte.empty()) break;
      number |= std::uint64_t{byte[0] & 0x7FU} << shift;
      if (byte[0] < 0x80) return number;
    }
    fail();
    return 0;
  }

  Bytes take(std::uint64_t size) {
    if (size > rest_.size()) {
      fail();
      return {};
    }
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  void fail() {
    has_failed_ = true;
    rest_ = {};
  }

  Bytes rest_;
  unsigned depth_left_;
  bool has_failed_ = false;
};

}  // namespace

Tree tree_of(const Cause& cause) {
  return Decoder{cause.bytes(), std::numeric_limits<unsigned>::max()}.take_tree();
}

bool is_well_formed(Bytes bytes) {
  constexpr unsigned kMaxDepth = 16;
  Decoder decoder{bytes, kMaxDepth};
  return bytes.empty() || (decoder.take_tree().line != nullptr && decoder.has_read_all());
}

}  // namespace ibemu::causes
