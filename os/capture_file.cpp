#include "os/capture_file.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <tuple>

namespace ibemu::os {
namespace {

bool names_descriptor(std::string_view path) {
  return path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/") ||
         (path.starts_with("/proc/") && path.substr(0, path.rfind('/')).ends_with("/fd"));
}

}  // namespace

FileDescriptor create_capture_file(const std::string& path) {
  constexpr mode_t kPrivate = S_IRUSR | S_IWUSR;
  const bool existed = access(path.c_str(), F_OK) == 0;
  const std::string failure = "cannot write " + path;
  FileDescriptor file{
      checked(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, kPrivate), failure.c_str())};
  struct stat status{};
  checked(fstat(file.get(), &status), failure.c_str());
  if (!existed || !S_ISREG(status.st_mode)) return file;
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0 && !names_descriptor(path)) {
    const std::string refusal = "cannot keep other users from reading " + path;
    checked(fchmod(file.get(), kPrivate), refusal.c_str());
  }
  checked(ftruncate(file.get(), 0), failure.c_str());
  return file;
}

CaptureFile::CaptureFile(FileDescriptor file) : file_(std::move(file)) {
  if (struct stat status{}; fstat(fd(), &status) == 0) type_ = status.st_mode & S_IFMT;
}

CaptureFile::~CaptureFile() {
  if (unfinished_ == 0) return;
  const off_t end = lseek(fd(), 0, SEEK_CUR);
  if (end > 0) std::ignore = ftruncate(fd(), end - static_cast<off_t>(unfinished_));
}

ssize_t CaptureFile::write(Bytes bytes) {
  const ssize_t written = TEMP_FAILURE_RETRY(::write(fd(), bytes.data(), bytes.size()));
  if (written <= 0) return written;
  has_written_ = true;
  follow(bytes.first(static_cast<std::size_t>(written)));
  return written;
}

int CaptureFile::unread() const {
  int size = 0;
  if (type_ == S_IFIFO) ioctl(fd(), FIONREAD, &size);
  if (type_ == S_IFSOCK) ioctl(fd(), SIOCOUTQ, &size);
  return size;
}

bool CaptureFile::has_advanced() {
  const int before = std::exchange(last_unread_, unread());
  return std::exchange(has_written_, false) || last_unread_ != before;
}

std::size_t CaptureFile::room() const {
  if (type_ != S_IFIFO && type_ != S_IFSOCK) return SIZE_MAX;
  return unread() == 0 ? std::max(fcntl(fd(), F_GETPIPE_SZ), PIPE_BUF) : PIPE_BUF;
}

void CaptureFile::follow(Bytes written) {
  while (!written.empty()) {
    if (unfinished_ < header_.size()) {
      header_[unfinished_++] = written.front();
      written = written.subspan(1);
      continue;
    }
    const std::size_t missing = load_le<std::uint32_t>(header_, 4) - unfinished_;
    const std::size_t taken = std::min(missing, written.size());
    unfinished_ = taken == missing ? 0 : unfinished_ + taken;
    written = written.subspan(taken);
  }
}

}  // namespace ibemu::os
