#include "provider/engine/process_memory.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "link/fabric_directory.h"
#include "transport/refusal.h"

namespace ibemu::provider {
namespace {

using transport::require;

std::atomic<std::uint64_t> pinned_bytes;

std::uint64_t memlock_limit() {
  const char* text = std::getenv(link::kMemlockVariable);
  return text && *text != '\0' ? std::strtoull(text, nullptr, 10) : UINT64_MAX;
}

std::uint64_t page_start(std::uint64_t address) { return address - address % page_size(); }

iovec to_iovec(std::uint64_t address, std::size_t size) {
  return {reinterpret_cast<void*>(address), size};
}

/// As it is by the default seccomp profile of Docker 20.10.
bool is_forbidden(ssize_t copied) { return copied < 0 && (errno == EPERM || errno == ENOSYS); }

/// The kernel copies, so a hole is an error and no crash. Where it may not, we look first and then
/// copy, which fails only if another thread unmaps the pages in between.
class GuardedMemory final : public transport::MemoryAccess {
 public:
  bool read(std::uint64_t address, MutableBytes into) override {
    const iovec local{into.data(), into.size()};
    const iovec remote = to_iovec(address, into.size());
    const ssize_t copied = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
    if (!is_forbidden(copied)) return copied == std::ssize(into);
    return populate(address, into.size(), false) && transport::direct_memory().read(address, into);
  }

  bool write(std::uint64_t address, Bytes from) override {
    const std::size_t tail = std::min<std::size_t>(from.size(), 8);
    const std::size_t body = from.size() - tail;
    const iovec local{const_cast<std::uint8_t*>(from.data()), from.size()};
    const std::array remote{to_iovec(address, body), to_iovec(address + body, tail)};
    const ssize_t copied = process_vm_writev(getpid(), &local, 1, remote.data(), remote.size(), 0);
    if (!is_forbidden(copied)) return copied == std::ssize(from);
    return populate(address, from.size(), true) && transport::direct_memory().write(address, from);
  }

  std::uint64_t* word_at(std::uint64_t address) override {
    return populate(address, 8, true) ? reinterpret_cast<std::uint64_t*>(address) : nullptr;
  }
};

}  // namespace

std::uint64_t page_size() { return static_cast<std::uint64_t>(getpagesize()); }

bool populate(std::uint64_t address, std::uint64_t length, bool for_writing) {
  const std::uint64_t start = page_start(address);
  return madvise(reinterpret_cast<void*>(start), address - start + length,
                 for_writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

transport::MemoryAccess& guarded_memory() {
  static auto* const memory = new GuardedMemory;  // Never destroyed, like direct_memory().
  return *memory;
}

bool CheckedMemory::read(std::uint64_t address, MutableBytes into) {
  return check(guarded_memory().read(address, into), "read", address, into.size());
}

bool CheckedMemory::write(std::uint64_t address, Bytes from) {
  return check(guarded_memory().write(address, from), "write", address, from.size());
}

std::uint64_t* CheckedMemory::word_at(std::uint64_t address) {
  std::uint64_t* word = guarded_memory().word_at(address);
  check(word != nullptr, "write", address, sizeof *word);
  return word;
}

bool CheckedMemory::check(bool worked, std::string_view access, std::uint64_t address,
                          std::size_t size) {
  if (worked) return true;
  adapter_.report(
      {{.kind = Incident::Kind::kMisuse},
       "registered memory was unmapped before it was accessed",
       fmt::format(
           "the adapter could not {} {} bytes at {:#x}; deregister memory before it is freed",
           access, size, address)});
  return false;
}

PinnedPages::PinnedPages(std::uint64_t address, std::uint64_t length, bool for_writing,
                         const PinnedPages& replaced)
    : PinnedPages() {  // From here on, a refusal runs the destructor.
  bytes_ = round_up(address - page_start(address) + length, page_size());
  require((pinned_bytes += bytes_) - replaced.bytes_ <= memlock_limit(), ENOMEM,
          "the region would take the process past its memlock limit");
  require(populate(address, length, for_writing), EFAULT,
          for_writing ? "the memory is not all mapped and writable"
                      : "the memory is not all mapped and readable");
}

PinnedPages::~PinnedPages() { pinned_bytes -= bytes_; }

}  // namespace ibemu::provider
