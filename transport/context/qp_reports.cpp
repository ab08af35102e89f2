#include "transport/context/qp_reports.h"

#include <fmt/core.h>

#include "transport/base/names.h"
#include "transport/base/path.h"

namespace ibemu::transport {
namespace {

using Kind = Incident::Kind;

std::string describe(std::string_view operation, std::uint64_t wr_id) {
  // Programs keep pointers in it as often as counts.
  return wr_id <= UINT32_MAX ? fmt::format("{} (wr_id {})", operation, wr_id)
                             : fmt::format("{} (wr_id {:#x})", operation, wr_id);
}

std::string failure_of(std::string_view request, ibv_wc_status status) {
  return fmt::format("{} failed with status {} (IBV_WC_{})", request, static_cast<int>(status),
                     name_of(status));
}

std::string report(QpContext& qp, const Incident& incident, const std::string& what,
                   std::string_view cause) {
  qp.adapter().report({incident, what, cause});
  return cause.empty() ? what : fmt::format("{}: {}", what, cause);
}

std::string explain_state(const QpContext& qp, std::string_view first_error) {
  if (qp.state() != IBV_QPS_ERR) {
    return fmt::format("the peer QP is {}in {}, and takes packets only from RTR on",
                       qp.state() == IBV_QPS_INIT ? "still " : "", name_of(qp.state()));
  }
  if (first_error.empty()) return "the peer has moved its QP to ERR";
  return fmt::format("the peer QP is in ERR after this: {}", first_error);
}

std::string explain_path(const QpContext& qp, std::uint8_t port_number,
                         const wire::Packet& packet) {
  const ibv_qp_attr& attributes = qp.attributes();
  if (port_number != attributes.port_num) {
    return fmt::format("the peer QP is on port {} of its adapter", attributes.port_num);
  }
  if (came_by(attributes.ah_attr, port_number, qp.port(), packet)) {
    return "the sender has migrated to a path that is not the peer QP's alternate one";
  }
  return fmt::format(
      "the peer QP is connected to LID {} (its ah_attr.dlid), but the sender has LID {}",
      attributes.ah_attr.dlid, packet.lrh.slid.value);
}

std::string explain_pkey(PKey sent, PKey own) {
  if (sent == own && own.is_valid()) {
    return fmt::format(
        "both ends have P_Key {:#06x}, and limited members of a partition cannot talk to each "
        "other",
        own.value);
  }
  return fmt::format("P_Key {:#06x} does not match the peer QP's {:#06x}", sent.value, own.value);
}

}  // namespace

Ends ends_of(const QpContext& qp, const SendWqe* wqe) {
  const ibv_qp_attr& attributes = qp.attributes();
  if (attributes.port_num == 0) return {.qp = qp.number()};
  const auto* datagram = wqe ? std::get_if<DatagramAddress>(&wqe->target) : nullptr;
  const wire::Lrh lrh =
      route_headers(qp.port(), datagram ? datagram->path : attributes.ah_attr).lrh;
  return {.port = attributes.port_num,
          .sl = lrh.sl,
          .lid = lrh.slid,
          .peer_lid = lrh.dlid,
          .qp = qp.number(),
          .peer_qp = datagram ? datagram->qp : Qpn{attributes.dest_qp_num}};
}

std::string describe(const SendWqe& wqe) { return describe(name_of(wqe.opcode), wqe.wr_id); }

std::string report_failed_send(QpContext& qp, ibv_wc_status status, const SendError& error) {
  const SendWqe& wqe = qp.send_queue().front();
  const Incident incident{.kind = Kind::kCompletion,
                          .lead = error.lead,
                          .status = static_cast<std::uint8_t>(status),
                          .ends = ends_of(qp, &wqe),
                          .waited = error.waited};
  return report(qp, incident, failure_of(describe(wqe), status), error.cause);
}

std::string report_failed_receive(QpContext& qp, std::uint64_t wr_id, ibv_wc_status status,
                                  std::string_view cause) {
  return report(
      qp,
      {.kind = Kind::kCompletion, .status = static_cast<std::uint8_t>(status), .ends = ends_of(qp)},
      failure_of(describe("RECV", wr_id), status), cause);
}

std::string report_event(QpContext& qp, ibv_event_type event, std::string_view cause) {
  return report(qp, {.kind = Kind::kEvent, .ends = ends_of(qp)},
                fmt::format("IBV_EVENT_{}", name_of(event)), cause);
}

void report_flush(QpContext& qp, std::size_t requests, std::string_view cause) {
  if (requests == 0) return;
  const Incident incident{.kind = Kind::kFlush,
                          .status = IBV_WC_WR_FLUSH_ERR,
                          .is_intended = cause.empty(),
                          .ends = ends_of(qp),
                          .count = static_cast<std::uint32_t>(requests)};
  qp.adapter().report({incident, "work requests were flushed with status 5 (IBV_WC_WR_FLUSH_ERR)",
                       cause.empty() ? "the program moved the QP to ERR" : cause});
}

void report_misuse(QpContext& qp, std::string_view what, std::string_view cause) {
  qp.adapter().report({{.kind = Kind::kMisuse, .ends = ends_of(qp)}, what, cause});
}

void report_stall(QpContext& qp, const SendError& error) {
  report(qp,
         {.kind = Kind::kStall, .lead = error.lead, .ends = ends_of(qp), .waited = error.waited},
         describe(qp.send_queue().front()), error.cause);
}

void report_progress(QpContext& qp) {
  qp.adapter().report({{.kind = Kind::kProgress, .ends = {.qp = qp.number()}}});
}

std::string explain_header_check(const QpContext& qp, std::string_view first_error,
                                 DropReason reason, std::uint8_t port_number,
                                 const wire::Packet& packet) {
  switch (reason) {
    case DropReason::kQpNotReady:
      return explain_state(qp, first_error);
    case DropReason::kWrongService:
      return fmt::format("the peer QP is of type {}, but the packet is {}",
                         name_of(qp.config().type), wire::to_string(packet.bth.opcode));
    case DropReason::kWrongPath:
      return explain_path(qp, port_number, packet);
    case DropReason::kBadPKey:
      return explain_pkey(packet.bth.pkey, qp.port().pkeys[qp.attributes().pkey_index]);
    default:
      return {};
  }
}

}  // namespace ibemu::transport
