#include "transport/requester/stall_detector.h"

#include "transport/context/qp_reports.h"
#include "transport/requester/reliable_requester.h"
#include "wire/time.h"

namespace ibemu::transport {
namespace {

/// This gives about a second, which is longer than the usual retry budget, so that most failures
/// come first.
constexpr unsigned kThresholdExponent = 18;

}  // namespace

Duration StallDetector::threshold() const {
  return qp_.adapter().timeouts().ack_timeout(kThresholdExponent);
}

Duration StallDetector::waited() const {
  return since_ ? qp_.adapter().now() - *since_ : Duration{};
}

void StallDetector::begin() {
  since_ = qp_.adapter().now();
  if (!is_running()) qp_.adapter().timers().start(*this, *since_ + threshold());
}

void StallDetector::withdraw() {
  reported_ = false;
  report_progress(qp_);
}

void StallDetector::on_expiry() {
  if (!since_) return;
  if (waited() >= threshold()) {
    if (const auto error = requester_.diagnose_stall()) {
      reported_ = true;
      return report_stall(qp_, *error);
    }
    since_ = qp_.adapter().now();
  }
  qp_.adapter().timers().start(*this, *since_ + threshold());
}

}  // namespace ibemu::transport
