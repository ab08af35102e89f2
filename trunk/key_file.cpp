#include "trunk/key_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <utility>

#include "ipc/control/environment.h"
#include "ipc/control/fabric_directory.h"
#include "os/error.h"
#include "os/file_descriptor.h"
#include "trunk/open.h"

namespace ibemu::trunk {
namespace {

constexpr const char* kFileName = "/trunk.key";
constexpr std::size_t kDigits = 2 * Key::kSize;
constexpr std::size_t kMaxFileSize = 4096;

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

/// Returns the user's home, or an empty string if that belongs to another user, as it can under
/// sudo or in a container.
std::string own_home() {
  std::string home{ipc::environment("HOME")};
  if (const passwd* user = home.empty() ? getpwuid(geteuid()) : nullptr) home = user->pw_dir;
  struct stat status{};
  const bool is_own =
      home.starts_with('/') && stat(home.c_str(), &status) == 0 && status.st_uid == geteuid();
  return is_own ? home : "";
}

/// Returns the key's path in the home, or an empty string if the key is not there and cannot be put
/// there.
std::string key_file_at_home() try {
  std::string folder = own_home();
  if (folder.empty()) return {};
  for (const char* part : {"/.config", "/ibemu"}) ipc::make_private_directory(folder += part);
  const std::string path = folder + kFileName;
  return exists(path) || access(folder.c_str(), W_OK) == 0 ? path : "";
} catch (const std::system_error&) {
  return {};
}

os::Error unusable(const std::string& path, std::string_view fault) {
  return {EINVAL, fmt::format("the key file {} {}", path, fault)};
}

os::Error malformed(const std::string& path, std::string_view fault) {
  return unusable(path, fmt::format("{}, and a key is {} hexadecimal digits; copy it again from "
                                    "another site, or remove it to have a new one made",
                                    fault, kDigits));
}

std::string read_private_file(const std::string& path) {
  const std::string failure = "cannot read the key file " + path;
  // A pipe would otherwise keep the daemon waiting for a writer.
  const os::FileDescriptor file{
      os::checked(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), failure.c_str())};
  struct stat status{};
  os::checked(fstat(file.get(), &status), failure.c_str());
  if (!S_ISREG(status.st_mode)) throw unusable(path, "is not a regular file");
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    throw unusable(path, fmt::format("has mode {:04o}, which lets other users at it; give it mode "
                                     "0600 with chmod",
                                     status.st_mode & ACCESSPERMS));
  }
  if (std::cmp_greater(status.st_size, kMaxFileSize)) throw malformed(path, "is too long");
  std::string text(kMaxFileSize, '\0');
  text.resize(os::checked(read(file.get(), text.data(), text.size()), failure.c_str()));
  return text;
}

/// Removes what copying and editing add: a byte order mark, blanks and line ends.
std::string digits_of(std::string text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  return text;
}

}  // namespace

std::string default_key_file() {
  if (std::string path = key_file_at_home(); !path.empty()) return path;
  ipc::make_private_directory(ipc::runtime_directory());
  return ipc::runtime_directory() + kFileName;
}

bool create_key_file(const std::string& path) {
  if (exists(path)) return false;
  Key key;
  fill_at_random(key.bytes);
  const std::string text = fmt::format("{:02x}\n", fmt::join(key.bytes, ""));

  // The file gets its name only once it is whole, and link() replaces nothing.
  const std::string failure = fmt::format("the key file {} is missing, and cannot be made", path);
  std::string draft = path + ".XXXXXX";
  const os::FileDescriptor file{os::checked(mkostemp(draft.data(), O_CLOEXEC), failure.c_str())};
  errno = ENOSPC;  // A short write does not set errno.
  const bool is_made = write(file.get(), text.data(), text.size()) == std::ssize(text) &&
                       fsync(file.get()) == 0 && ::link(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  unlink(draft.c_str());
  if (is_made || error == EEXIST) return is_made;
  throw std::system_error(error, std::generic_category(), failure);
}

Key read_key_file(const std::string& path) {
  const std::string digits = digits_of(read_private_file(path));
  if (digits.empty()) throw malformed(path, "is empty");
  if (digits.find('\0') != std::string::npos) throw malformed(path, "is binary or UTF-16");
  if (digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    throw malformed(path, "holds other text");
  }
  if (digits.size() != kDigits) throw malformed(path, fmt::format("has {} digits", digits.size()));
  Key key;
  for (const char* pair = digits.data(); std::uint8_t& byte : key.bytes) {
    pair = std::from_chars(pair, pair + 2, byte, 16).ptr;
  }
  return key;
}

}  // namespace ibemu::trunk
