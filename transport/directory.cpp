#include "transport/directory.h"

#include "transport/base/limits.h"
#include "transport/base/refusal.h"

namespace ibemu::transport {
namespace {

/// A number rests until this many others have been used, so that late packets find no QP.
constexpr std::size_t kRestingNumbers = 64;

}  // namespace

bool Directory::needs_qpn_block() const { return free_numbers_.size() <= kRestingNumbers; }

std::uint32_t Directory::take_number() {
  if (needs_qpn_block()) {
    const Host::QpnBlock block = host_.claim_qpns();
    for (std::uint32_t i = block.count; i-- > 0;) free_numbers_.push_front(block.first.value + i);
  }
  const std::uint32_t number = free_numbers_.front();
  free_numbers_.pop_front();
  return number;
}

Directory::Listing Directory::add(QueuePair& qp) {
  require(qps_.size() < kMaxQps, ENOMEM, "the process has max_qp QPs already");
  Listing listing{Qpn{take_number()}, static_cast<std::uint32_t>(qps_.size())};
  qps_.emplace(listing.number.value, &qp);
  if (!free_rows_.empty()) {
    listing.row = free_rows_.back();
    free_rows_.pop_back();
  }
  return listing;
}

void Directory::remove(const Listing& listing) {
  qps_.erase(listing.number.value);
  free_numbers_.push_back(listing.number.value);
  free_rows_.push_back(listing.row);
  host_.show(listing.row, {});
}

QueuePair* Directory::find(Qpn qpn) const {
  const auto found = qps_.find(qpn.value);
  return found == qps_.end() ? nullptr : found->second;
}

std::uint32_t Directory::add(SharedReceiveQueue& srq) {
  return srqs_.emplace(take_number(), &srq).first->first;
}

void Directory::remove_srq(std::uint32_t number) {
  if (srqs_.erase(number) != 0) free_numbers_.push_back(number);
}

SharedReceiveQueue* Directory::find_srq(std::uint32_t number) const {
  const auto found = srqs_.find(number);
  return found == srqs_.end() ? nullptr : found->second;
}

void Directory::attach(const Group& group, QueuePair& qp) {
  require(members(group).size() < kMaxQpsInGroup, ENOMEM,
          "the group has max_mcast_qp_attach QPs already");
  groups_[group].push_back(&qp);
}

void Directory::detach(const Group& group, QueuePair& qp) {
  std::vector<QueuePair*>& members = groups_[group];
  std::erase(members, &qp);
  if (members.empty()) groups_.erase(group);
}

std::span<QueuePair* const> Directory::members(const Group& group) const {
  const auto found = groups_.find(group);
  if (found == groups_.end()) return {};
  return found->second;
}

void Directory::clear() {
  free_numbers_.clear();
  free_rows_.clear();
  qps_.clear();
  srqs_.clear();
  groups_.clear();
}

}  // namespace ibemu::transport
