#pragma once

#include <sys/types.h>

#include <map>
#include <memory>

#include "switchd/base/warnings.h"

namespace ibemu::switchd {

/// Keeps any one process from taking so much of the daemon that others find nothing left, and all
/// of them from taking the descriptors that the daemon needs for itself. It only
/// counts and adds warnings, and must outlive its claims. It is used on the daemon's one thread.
class Quotas {
  struct Account {
    pid_t pid = 0;
    std::size_t descriptors = 0;
    std::size_t unread_bytes = 0;
  };

 public:
  static constexpr std::size_t kMaxDescriptorsOfProcess = 16384;
  static constexpr std::size_t kMaxUnreadMib = 64;

  /// Stands for some of the daemon's descriptors that are held for a process, and for what waits to
  /// be sent on them. Destroying it gives both back.
  class Claim {
   public:
    Claim(Claim&&) noexcept = default;
    ~Claim();

    /// Returns false, with a warning, if the process has left too much unread already.
    [[nodiscard]] bool add_unread(std::size_t bytes);
    void remove_unread(std::size_t bytes);

   private:
    friend Quotas;
    Claim(Quotas& quotas, std::shared_ptr<Account> account, std::size_t descriptors);

    Quotas& quotas_;
    std::shared_ptr<Account> account_;
    std::size_t descriptors_;
    std::size_t unread_bytes_ = 0;
  };

  /// Shares out what RLIMIT_NOFILE allows now.
  explicit Quotas(Warnings& warnings);
  Quotas(const Quotas&) = delete;

  /// Past a limit, this adds a warning and throws an os::Error. Processes that the daemon cannot
  /// see all have the ID 0, so for them only the total counts.
  Claim claim(pid_t pid, std::size_t descriptors = 1);

 private:
  [[noreturn]] void refuse(const std::string& why);

  Warnings& warnings_;
  std::size_t most_for_all_;
  std::size_t most_for_one_;
  std::size_t claimed_ = 0;
  std::map<pid_t, std::shared_ptr<Account>> accounts_;
};

}  // namespace ibemu::switchd
