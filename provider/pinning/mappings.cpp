#include "provider/pinning/mappings.h"

#include <sys/ioctl.h>

#include <cerrno>

namespace ibemu::pinning {
namespace {

/// The argument of PROCMAP_QUERY, which Linux has had since 6.11.
struct MappingQuery {
  static constexpr std::uint64_t kWritable = 0x02;
  static constexpr std::uint64_t kShared = 0x08;
  static constexpr std::uint64_t kCoveringOrNext = 0x10;

  std::uint64_t size = sizeof(MappingQuery);
  std::uint64_t query_flags = kCoveringOrNext;
  std::uint64_t address = 0;
  Range pages;
  std::uint64_t flags = 0;
  std::uint64_t page_size = 0;
  std::uint64_t file_offset = 0;
  std::uint64_t inode = 0;
  std::array<std::uint64_t, 4> device_and_names{};
};

Mapping::Sharing sharing_of(bool is_shared) {
  return is_shared ? Mapping::Sharing::kShared : Mapping::Sharing::kPrivate;
}

}  // namespace

std::optional<Mapping> Mappings::find(std::uint64_t address) {
  if (!file_.is_open()) return Mapping{.pages = {0, UINT64_MAX}};
  MappingQuery query{.address = address};
  const long result = system_call(SYS_ioctl, file_.fd(), _IOWR('f', 17, MappingQuery), &query);
  if (result == -ENOENT) return std::nullopt;
  if (result == 0) {
    return Mapping{query.pages, sharing_of((query.flags & MappingQuery::kShared) != 0),
                   (query.flags & MappingQuery::kWritable) != 0, query.file_offset, query.inode};
  }
  // An older kernel has only the text, which takes time in proportion to the number of mappings.
  while (last_line_ && last_line_->pages.end <= address) last_line_ = read_line();
  return last_line_;
}

/// A line reads "START-END rwxs OFFSET MAJOR:MINOR INODE NAME".
std::optional<Mapping> Mappings::read_line() {
  Mapping mapping{.pages = {read_number(16), read_number(16)}};
  if (mapping.pages.empty()) return std::nullopt;
  std::array<char, 5> permissions{};
  for (char& letter : permissions) letter = read_character();
  mapping.sharing = sharing_of(permissions[3] == 's');
  mapping.is_writable = permissions[1] == 'w';
  mapping.file_offset = read_number(16);
  read_number(16);
  read_number(16);
  mapping.inode = read_number(10);
  for (char next = ' '; next != '\n' && next != '\0';) next = read_character();
  return mapping;
}

/// Also reads the separator that follows the number.
std::uint64_t Mappings::read_number(unsigned base) {
  std::uint64_t number = 0;
  while (true) {
    const char digit = read_character();
    if (digit >= '0' && digit <= '9') {
      number = number * base + (digit - '0');
    } else if (digit >= 'a' && digit <= 'f') {
      number = number * base + (digit - 'a' + 10);
    } else {
      return number;
    }
  }
}

char Mappings::read_character() {
  if (text_position_ >= text_size_) {
    text_size_ = system_call(SYS_read, file_.fd(), text_.data(), text_.size());
    text_position_ = 0;
  }
  return text_size_ > 0 ? text_[text_position_++] : '\0';
}

bool is_private(Range pages) {
  Mappings mappings;
  for (std::uint64_t address = pages.start; address < pages.end;) {
    const std::optional<Mapping> mapping = mappings.find(address);
    if (!mapping || mapping->pages.start >= pages.end) break;
    if (mapping->sharing != Mapping::Sharing::kPrivate) return false;
    address = mapping->pages.end;
  }
  return true;
}

}  // namespace ibemu::pinning
