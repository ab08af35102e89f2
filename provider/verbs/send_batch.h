// The ibv_wr_* way to post: a batch is built call by call, and then posted whole or not at all.
#pragma once

#include <vector>

#include "provider/process/owned_mutex.h"
#include "transport/qp/queue_pair.h"

namespace ibemu::provider {

/// The requests between ibv_wr_start() and ibv_wr_complete(). They wait here, and not in the send
/// queue, so that the program can call other verbs in between.
class SendBatch {
 public:
  explicit SendBatch(const ibv_qp_cap& capacity) : capacity_(capacity) {}

  void start(ibv_qp* qp);
  /// Posts nothing if anything is refused, now or while the batch was built.
  void post_to(transport::QueuePair& qp);
  void end() { mutex_.unlock(); }

  void add(const transport::SendRequest& request);
  /// The rest change the newest request.
  transport::SendRequest& newest();
  void set_sges(transport::SgeList list);
  void set_inline_data(std::span<const ibv_data_buf> buffers);

  /// Building returns nothing to the program, so the first failure waits for post_to().
  void note_failure() {
    if (!failure_) failure_ = std::current_exception();
  }

 private:
  /// Its data is a run of sges_, or with IBV_SEND_INLINE a run of inline_data_.
  struct Entry {
    transport::SendRequest request;
    std::size_t start = 0;
    std::size_t size = 0;
  };

  template <typename Visit>
  void for_each_request(Visit visit) const;

  ibv_qp_cap capacity_;
  OwnedMutex mutex_;
  std::vector<Entry> entries_;
  std::vector<ibv_sge> sges_;
  std::vector<std::uint8_t> inline_data_;
  std::exception_ptr failure_;
};

/// Refuses ibv_qp_create_send_ops_flags that the type of QP lacks.
void check_builders(ibv_qp_type type, std::uint64_t operations);
void offer_builders(ibv_qp_ex& qp, std::uint64_t operations);

}  // namespace ibemu::provider
