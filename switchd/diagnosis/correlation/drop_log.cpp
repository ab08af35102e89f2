#include "switchd/diagnosis/correlation/drop_log.h"

namespace ibemu::switchd::diagnosis {

DropRecord::Role DropRecord::role() const {
  switch (reason) {
    case DropReason::kInvalidRequest:
    case DropReason::kAccessViolation:
    case DropReason::kReceiveTooSmall:
    case DropReason::kNoReceiveWqe:
      return Role::kRefusal;
    case DropReason::kOutOfSequence:
    case DropReason::kDuplicate:
    case DropReason::kUnexpectedResponse:
      return Role::kSymptom;
    default:
      return Role::kLoss;
  }
}

void DropLog::add(DropRecord record) {
  if (recent_.size() == capacity_) older_ = std::exchange(recent_, {});
  const Table::key_type key{record.direction, record.role()};
  recent_.insert_or_assign(key, std::move(record));
}

const DropRecord* DropLog::find(const Direction& direction, DropRecord::Role role,
                                Instant since) const {
  for (const Table* table : {&recent_, &older_}) {
    const auto found = table->find({direction, role});
    if (found != table->end()) return found->second.time >= since ? &found->second : nullptr;
  }
  return nullptr;
}

}  // namespace ibemu::switchd::diagnosis
