#include "link/capture_file.h"

#include <algorithm>
#include <tuple>

namespace ibemu::link {

CaptureFile::~CaptureFile() {
  if (unfinished_ == 0) return;
  const off_t end = lseek(fd(), 0, SEEK_CUR);
  if (end > 0) std::ignore = ftruncate(fd(), end - static_cast<off_t>(unfinished_));
}

ssize_t CaptureFile::write(Bytes bytes) {
  const ssize_t written = TEMP_FAILURE_RETRY(::write(fd(), bytes.data(), bytes.size()));
  if (written > 0) follow(bytes.first(static_cast<std::size_t>(written)));
  return written;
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

}  // namespace ibemu::link
