#pragma once

#include <map>
#include <set>
#include <vector>

#include "transport/qp/queue_pair.h"

namespace ibemu::transport {

/// Finds misuse that works until the day when timing or load changes.
class Audit {
 public:
  explicit Audit(Adapter& adapter) : adapter_(adapter) {}

  /// A send buffer is the adapter's until its completion has been polled. A program that has heard
  /// from its peer knows that the data has arrived, and many rely on that. So a buffer is checked
  /// at the first poll, or incoming data, after its request has ended.
  void note_posted(QueuePair& qp, SendWqe& wqe);
  void note_ended(QueuePair& qp, const SendWqe& wqe);
  void check_buffers();

  /// A CQ needs room for all that its work queues were asked to hold, since a flush completes even
  /// unsignalled requests. A queue counts from its first request, and an SRQ from its QP's RTR.
  enum class Queue : std::uint8_t { kSend, kReceive };
  void add_queues(const QueuePair& qp, const ibv_qp_cap& asked) { usage_[&qp].asked = asked; }
  void use_queue(QueuePair& qp, Queue queue);
  void remove_queues(const QueuePair& qp);

 private:
  struct EndedSend {
    QueuePair* qp;
    std::string request;
    std::vector<ibv_sge> sges;
    std::uint32_t digest;
  };
  struct Usage {
    ibv_qp_cap asked{};
    std::set<Queue> used;
  };
  struct Demand {
    std::uint64_t entries = 0;
    unsigned queues = 0;
    std::map<const SharedReceiveQueue*, unsigned> srq_users;
    bool reported = false;
  };

  /// Nothing if the memory cannot be read.
  std::optional<std::uint32_t> digest_of(const QueuePair& qp, SgeList list) const;
  const CompletionQueue* count_queue(const QueuePair& qp, Queue queue, int sign);

  Adapter& adapter_;
  std::vector<EndedSend> ended_;
  std::map<const QueuePair*, Usage> usage_;
  std::map<const CompletionQueue*, Demand> demands_;
};

}  // namespace ibemu::transport
