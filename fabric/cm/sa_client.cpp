#include "fabric/cm/sa_client.h"

#include "fabric/cm/route.h"
#include "fabric/mgmt/mad_layer.h"

namespace ibemu::fabric::cm {
namespace {

constexpr unsigned kTries = 4;
constexpr Duration kShortestWait = std::chrono::milliseconds{50};

}  // namespace

SaClient::Query::~Query() {
  agent_.cancel(transaction_);
  client_.waiting_.erase(transaction_);
}

std::unique_ptr<SaClient::Query> SaClient::send(Instant now, PortId port, wire::Mad request,
                                                Duration timeout, Answer answer) {
  auto header = wire::MadHeader::read(request);
  std::unique_ptr<MadAgent>& agent = agents_[port];
  if (!agent) agent = fabric_.mads().open({port, header.mad_class, header.class_version}, *this);
  header.transaction = agent->new_transaction();
  header.write(request);

  const PortAttributes attributes = fabric_.attributes(port);
  const MadAddress administrator{
      .lid = attributes.sm_lid,
      .sl = attributes.sm_sl,
      .pkey_index = find_pkey_index(attributes, kDefaultPKey).value_or(0)};
  agent->send(now, administrator, request, {std::max(timeout / kTries, kShortestWait), kTries - 1});
  waiting_[header.transaction] = std::move(answer);
  return std::make_unique<Query>(*this, *agent, header.transaction);
}

void SaClient::finish(Instant now, Bytes mad, int error) {
  const auto waiting = waiting_.extract(wire::MadHeader::read(mad).transaction);
  if (waiting) waiting.mapped()(now, error, mad.subspan(wire::SaHeader::kEnd));
}

void SaClient::on_mad(Instant now, const MadAddress& /*from*/, Bytes message) {
  finish(now, message, wire::MadHeader::read(message).status == wire::MadStatus::kOk ? 0 : EINVAL);
}

void SaClient::on_timeout(Instant now, const MadAddress& /*to*/, Bytes request) {
  finish(now, request, ETIMEDOUT);
}

}  // namespace ibemu::fabric::cm
