#include "transport/requester/stall_watch.h"

#include "transport/reports/qp_reports.h"
#include "transport/requester/reliable_requester.h"

namespace ibemu::transport {
namespace {

/// About a second, and longer than the usual retry budget, so that most failures come first.
constexpr unsigned kPatienceExponent = 18;

}  // namespace

Duration StallWatch::patience() const {
  return qp_.adapter().timeouts().ack_timeout(kPatienceExponent);
}

Duration StallWatch::waited() const { return since_ ? qp_.adapter().now() - *since_ : Duration{}; }

void StallWatch::begin() {
  since_ = qp_.adapter().now();
  if (!is_running()) qp_.adapter().timers().start(*this, *since_ + patience());
}

void StallWatch::withdraw() {
  reported_ = false;
  report_progress(qp_);
}

void StallWatch::on_expiry() {
  if (!since_) return;
  if (waited() >= patience()) {
    if (const auto fault = requester_.diagnose_stall()) {
      reported_ = true;
      return report_stall(qp_, *fault);
    }
    since_ = qp_.adapter().now();
  }
  qp_.adapter().timers().start(*this, *since_ + patience());
}

}  // namespace ibemu::transport
