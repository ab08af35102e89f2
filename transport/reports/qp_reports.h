// The incidents of a QP.
#pragma once

#include <string>

#include "transport/qp/queue_pair.h"

namespace ibemu::transport {

/// The QP and its peer. A datagram names a peer of its own.
Ends ends_of(const QueuePair& qp, const SendWqe* wqe = nullptr);
/// Such as "SEND (wr_id 7)".
std::string describe(const SendWqe& wqe);

/// Of the oldest send, before it is completed. Each of these three returns what it has reported,
/// in one phrase.
std::string report_failed_send(QueuePair& qp, ibv_wc_status status, const SendFault& fault);
std::string report_failed_receive(QueuePair& qp, std::uint64_t wr_id, ibv_wc_status status,
                                  std::string_view cause);
std::string report_event(QueuePair& qp, ibv_event_type event, std::string_view cause);

/// With no cause, it was the program that moved the QP to Error.
void report_flush(QueuePair& qp, std::size_t requests, std::string_view cause);
void report_misuse(QueuePair& qp, std::string_view what, std::string_view cause);
void report_stall(QueuePair& qp, const SendFault& fault);
void report_progress(QueuePair& qp);

/// Why a packet has failed the QP's header checks, as its sender should read it.
std::string explain_screening(const QueuePair& qp, std::string_view first_error, DropReason reason,
                              std::uint8_t port_number, const wire::Packet& packet);

}  // namespace ibemu::transport
