#include "switchd/base/quotas.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "os/error.h"

namespace ibemu::switchd {
namespace {

std::size_t descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace

Quotas::Quotas(Warnings& warnings)
    : warnings_(warnings),
      most_for_all_(descriptor_limit() / 8 * 7),
      most_for_one_(std::min(descriptor_limit() / 4, kMaxDescriptorsOfProcess)) {}

Quotas::Claim Quotas::claim(pid_t pid, std::size_t descriptors) {
  const auto known = accounts_.find(pid);
  auto account = known != accounts_.end() ? known->second : std::make_shared<Account>(Account{pid});
  if (account->descriptors + descriptors > most_for_one_) {
    refuse(fmt::format("process {} has reached the limit of {} connections and open files", pid,
                       most_for_one_));
  }
  if (claimed_ + descriptors > most_for_all_) {
    refuse(
        fmt::format("the daemon's clients have taken all {} descriptors that it can spare; raise "
                    "its 'ulimit -Hn'",
                    most_for_all_));
  }
  if (pid != 0) accounts_.emplace(pid, account);
  return {*this, std::move(account), descriptors};
}

void Quotas::refuse(const std::string& why) {
  warnings_.add(why);
  throw os::Error(EMFILE, why);
}

Quotas::Claim::Claim(Quotas& quotas, std::shared_ptr<Account> account, std::size_t descriptors)
    : quotas_(quotas), account_(std::move(account)), descriptors_(descriptors) {
  account_->descriptors += descriptors_;
  quotas_.claimed_ += descriptors_;
}

Quotas::Claim::~Claim() {
  if (!account_) return;
  remove_unread(unread_bytes_);
  quotas_.claimed_ -= descriptors_;
  account_->descriptors -= descriptors_;
  if (account_->descriptors == 0) quotas_.accounts_.erase(account_->pid);
}

bool Quotas::Claim::add_unread(std::size_t bytes) {
  if (account_->unread_bytes > kMaxUnreadMib << 20) {
    quotas_.warnings_.add(
        fmt::format("process {} has left {} MiB unread, and has lost a connection", account_->pid,
                    kMaxUnreadMib));
    return false;
  }
  account_->unread_bytes += bytes;
  unread_bytes_ += bytes;
  return true;
}

void Quotas::Claim::remove_unread(std::size_t bytes) {
  account_->unread_bytes -= bytes;
  unread_bytes_ -= bytes;
}

}  // namespace ibemu::switchd
