#pragma once

#include <algorithm>
#include <vector>

#include "link/published.h"
#include "wire/qp_summary.h"

namespace ibemu::link {

/// A process's QPs in shared memory, where the daemon can list them while the process stands still.
class QpTable {
 public:
  static constexpr std::uint32_t kRows = 1U << 17;

  void store(std::uint32_t row, const QpSummary& qp) {
    rows_[row].store(qp);
    if (row >= used_.load(std::memory_order_relaxed)) used_.store(row + 1);
  }

  /// By number.
  std::vector<QpSummary> list() const {
    // A busy QP's row is often in the middle of a store, and a killed process's may stay so.
    constexpr int kTries = 100;
    std::vector<QpSummary> qps;
    for (std::uint32_t row = 0, end = std::min(used_.load(), kRows); row < end; ++row) {
      std::optional<QpSummary> qp;
      for (int tries = 0; !qp && tries < kTries; ++tries) qp = rows_[row].try_load();
      if (qp && qp->number != Qpn{}) qps.push_back(*qp);
    }
    std::ranges::sort(qps, {}, &QpSummary::number);
    return qps;
  }

 private:
  std::atomic<std::uint32_t> used_;
  std::array<Published<QpSummary>, kRows> rows_;
};

using ibemu::QpSummary;

}  // namespace ibemu::link
