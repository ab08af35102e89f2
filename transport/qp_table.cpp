#include "transport/qp_table.h"

#include "transport/base/limits.h"
#include "transport/base/refusal.h"
#include "wire/causes/transport.h"

namespace ibemu::transport {

QpIdentity QpTable::add(QpContext& qp) {
  require(qps_.size() < kMaxQps, ENOMEM, causes::kTooManyQps);
  QpIdentity identity{qpns_.take(), static_cast<std::uint32_t>(qps_.size())};
  qps_.emplace(identity.number.value, &qp);
  if (!free_rows_.empty()) {
    identity.row = free_rows_.back();
    free_rows_.pop_back();
  }
  return identity;
}

void QpTable::remove(const QpIdentity& identity) {
  qps_.erase(identity.number.value);
  qpns_.give_back(identity.number);
  free_rows_.push_back(identity.row);
  host_.update_qp(identity.row, {});
}

QpContext* QpTable::find(Qpn qpn) const {
  const auto found = qps_.find(qpn.value);
  return found == qps_.end() ? nullptr : found->second;
}

void QpTable::attach(const MulticastGroup& group, QpContext& qp) {
  require(members(group).size() < kMaxQpsInGroup, ENOMEM, causes::kMulticastGroupFull);
  groups_[group].push_back(&qp);
}

void QpTable::detach(const MulticastGroup& group, QpContext& qp) {
  std::vector<QpContext*>& members = groups_[group];
  std::erase(members, &qp);
  if (members.empty()) groups_.erase(group);
}

std::span<QpContext* const> QpTable::members(const MulticastGroup& group) const {
  const auto found = groups_.find(group);
  if (found == groups_.end()) return {};
  return found->second;
}

void QpTable::clear() {
  free_rows_.clear();
  qps_.clear();
  groups_.clear();
}

}  // namespace ibemu::transport
