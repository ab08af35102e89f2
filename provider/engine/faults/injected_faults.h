#pragma once

#include "ipc/attachment/attachment.h"
#include "transport/adapter.h"

namespace ibemu::provider {

/// Carries out the faults that the daemon has put on this node's verbs.
class InjectedFaults final : private transport::CompletionGate::Policy {
 public:
  explicit InjectedFaults(ipc::Attachment& shared) : shared_(shared) {}

  bool is_stale() const { return shared_.faults.version() != version_; }
  /// Reads the daemon's list, and puts it in force on the adapter.
  void refresh(transport::Adapter& adapter);
  /// Why the adapter has failed. Empty if it has not.
  std::string_view fatal() const { return faults_.fatal.view(); }

  /// Counts a call, and refuses it if a fault strikes.
  void apply_to_call(VerbId verb) {
    if (fails_verbs_) refuse_if_hit(verb);
  }

 private:
  using Kind = ipc::NodeFault::Kind;

  transport::CompletionGate::Hold next_hold() override;
  void refuse_if_hit(VerbId verb);
  void fail_qps(transport::Adapter& adapter, const ipc::NodeFault& fault);
  bool has(Kind kind) const;
  void count_firing(const ipc::NodeFault& fault);

  ipc::Attachment& shared_;
  ipc::NodeFaults faults_;
  std::uint32_t version_ = 0;
  bool fails_verbs_ = false;
};

}  // namespace ibemu::provider
