// The incidents of a QP.
#pragma once

#include <string>

#include "transport/context/qp_context.h"

namespace ibemu::transport {

/// The QP and its peer. A datagram names a peer of its own.
Ends ends_of(const QpContext& qp, const SendWqe* wqe = nullptr);
/// Such as "SEND (wr_id 7)".
std::string describe(const SendWqe& wqe);

/// Of the oldest send, before it is completed. Each of these three returns what it has reported,
/// in one phrase.
std::string report_failed_send(QpContext& qp, ibv_wc_status status, const SendError& error);
std::string report_failed_receive(QpContext& qp, std::uint64_t wr_id, ibv_wc_status status,
                                  std::string_view cause);
std::string report_event(QpContext& qp, ibv_event_type event, std::string_view cause);

/// With no cause, it was the program that moved the QP to Error.
void report_flush(QpContext& qp, std::size_t requests, std::string_view cause);
void report_misuse(QpContext& qp, std::string_view what, std::string_view cause);
void report_stall(QpContext& qp, const SendError& error);
void report_progress(QpContext& qp);

/// Why a packet has failed the QP's header checks, as its sender should read it.
std::string explain_header_check(const QpContext& qp, std::string_view first_error,
                                 DropReason reason, std::uint8_t port_number,
                                 const wire::Packet& packet);

}  // namespace ibemu::transport
