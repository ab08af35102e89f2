#include "fabric/mgmt/rmpp.h"

namespace ibemu::fabric {
namespace {

using wire::RmppHeader;
using Status = RmppHeader::Status;

constexpr std::uint32_t kWindow = 64;

std::size_t header_size(Bytes mad) { return *rmpp_data_offset(wire::MadClass{mad[1]}); }

RmppHeader abort_with(Status status) {
  return {.type = RmppHeader::Type::kAbort, .status = status};
}

}  // namespace

wire::Mad rmpp_control(Bytes mad, RmppHeader header) {
  wire::Mad control{};
  std::ranges::copy(mad.first(header_size(mad)), control.begin());
  control[3] ^= wire::kResponseBit;
  header.write(control);
  return control;
}

RmppSender::RmppSender(Bytes message)
    : headers_(message.first(header_size(message))),
      data_(message.subspan(headers_.size())),
      total_(std::max<std::uint32_t>(
          1, divide_rounding_up(data_.size(), wire::kMadSize - headers_.size()))) {}

std::optional<wire::Mad> RmppSender::next_segment() {
  if (sent_ >= std::min(total_, window_last_)) return std::nullopt;
  const std::size_t room = wire::kMadSize - headers_.size();
  const Bytes rest = data_.subspan(sent_ * room);
  wire::Mad segment{};
  std::ranges::copy(headers_, segment.begin());
  std::ranges::copy(rest.first(std::min(room, rest.size())), segment.begin() + headers_.size());

  // The lengths count the class's own header in every segment, and leave out the last one's
  // padding.
  const std::size_t padding = total_ * room - data_.size();
  RmppHeader header{.last = sent_ + 1 == total_, .first = sent_ == 0, .segment = ++sent_};
  if (header.first || header.last) {
    header.length_or_window = (header.last ? 1 : total_) * RmppHeader::kPayloadSize - padding;
  }
  header.write(segment);
  return segment;
}

Status RmppSender::acknowledge(const RmppHeader& ack) {
  if (ack.status != Status::kNormal) return Status::kBadStatus;
  if (ack.length_or_window < ack.segment) return Status::kWindowTooSmall;
  if (ack.segment > std::min(total_, window_last_)) return Status::kSegmentTooBig;
  acknowledged_ = std::max(acknowledged_, ack.segment);
  sent_ = std::max(sent_, acknowledged_);
  window_last_ = std::max(window_last_, ack.length_or_window);
  return Status::kNormal;
}

std::optional<RmppHeader> RmppReceiver::receive(const wire::Mad& segment, bool has_room) {
  const auto header = RmppHeader::read(segment);
  if (header.status != Status::kNormal) return abort_with(Status::kBadStatus);
  if (header.first != (header.segment == 1)) return abort_with(Status::kBadSegment);
  if (complete_ || header.segment <= received_) return acknowledgement();
  if (header.segment != received_ + 1) return std::nullopt;

  const std::size_t headers = header_size(segment);
  std::size_t end = segment.size();
  if (header.last && header.length_or_window != 0) {
    end = RmppHeader::kEnd + std::size_t{header.length_or_window};
    if (end < headers || end > segment.size()) return abort_with(Status::kBadLength);
  }
  if (!has_room || message_.size() >= kMaxRmppMessageSize) {
    return RmppHeader{.type = RmppHeader::Type::kStop, .status = Status::kResourcesExhausted};
  }
  message_.insert(message_.end(), segment.begin() + (header.first ? 0 : headers),
                  segment.begin() + end);
  ++received_;
  complete_ = header.last;
  if (!complete_ && received_ < window_last_) return std::nullopt;
  if (!complete_) window_last_ += kWindow;
  return acknowledgement();
}

RmppHeader RmppReceiver::acknowledgement() const {
  return {.type = RmppHeader::Type::kAck, .segment = received_, .length_or_window = window_last_};
}

}  // namespace ibemu::fabric
