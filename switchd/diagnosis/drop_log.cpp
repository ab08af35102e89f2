#include "switchd/diagnosis/drop_log.h"

#include <utility>

namespace ibemu::switchd::diagnosis {

DropRecord::Role DropRecord::role_of(DropReason reason) {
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

void DropLog::add(DropRecord clue) {
  constexpr std::size_t kGeneration = 16384;
  if (recent_.size() == kGeneration) older_ = std::exchange(recent_, {});
  const Table::key_type key{clue.flow, DropRecord::role_of(clue.reason)};
  recent_.insert_or_assign(key, std::move(clue));
}

const DropRecord* DropLog::find(const Flow& flow, DropRecord::Role role, Instant since) const {
  for (const Table* table : {&recent_, &older_}) {
    const auto found = table->find({flow, role});
    if (found != table->end()) return found->second.time >= since ? &found->second : nullptr;
  }
  return nullptr;
}

}  // namespace ibemu::switchd::diagnosis
