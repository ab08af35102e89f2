#pragma once

#include "provider/verbs/domains.h"
#include "provider/verbs/event_account.h"
#include "provider/verbs/send_batch.h"
#include "transport/qp/queue_pair.h"

namespace ibemu::provider {

/// The program's handle on a QP. An XRC target can have several, and lives until the last has gone.
class Qp final : public abi::Qp, public Object {
 public:
  /// In `attributes`, what comp_mask left out is null.
  Qp(Context& owner, const ibv_qp_init_attr_ex& attributes);
  Qp(Context& owner, const ibv_qp_open_attr& attributes);
  ~Qp() override;

  static Qp& of(ibv_qp_ex* qp) { return *static_cast<Qp*>(qp); }
  static Qp& of(ibv_qp* qp) { return of(reinterpret_cast<ibv_qp_ex*>(qp)); }

  Context& owner() const { return owner_; }
  transport::QueuePair& queue_pair() const { return *queue_pair_; }

  /// Makes it an ibv_qp_ex that offers these of ibv_qp_create_send_ops_flags.
  void extend(std::uint64_t operations);
  SendBatch& batch() const { return *batch_; }

  void attach(const transport::Directory::Group& group);
  void detach(const transport::Directory::Group& group);

  bool is_busy() const override { return !queue_pair_->groups().empty(); }
  void retire() override;
  void await_acknowledgements() override { events_.await_acknowledgements(); }

 private:
  struct Shared;

  explicit Qp(Context& owner);
  void hold(std::shared_ptr<Shared> shared, void* user_context);

  Context& owner_;
  Use<Pd> pd_;
  Use<Xrcd> xrcd_;
  EventAccount events_;
  std::shared_ptr<Shared> shared_;
  transport::QueuePair* queue_pair_ = nullptr;
  std::unique_ptr<SendBatch> batch_;
};

}  // namespace ibemu::provider
