// Compiles the conversions of this folder's messages, once for all programs. Each function is in a
// section of its own, so the linker leaves those that libibemu.so does not call out of it.
#include "ipc/control/messages/codec.h"
#include "ipc/control/messages/devices.h"
#include "ipc/control/messages/failures.h"
#include "ipc/control/messages/faults.h"
#include "ipc/control/messages/library.h"
#include "ipc/control/messages/lifetime.h"
#include "ipc/control/messages/status.h"
#include "ipc/control/messages/timeline.h"
#include "ipc/control/messages/wiring.h"

namespace ibemu::ipc {

template struct Codec<EmptyReply>;

// devices.h
template struct Codec<QueuePairsReply>;
template struct Codec<QueuePairsRequest>;
template struct Codec<CreditsReply>;
template struct Codec<CreditsRequest>;
template struct Codec<ForwardingTableReply>;
template struct Codec<ForwardingTableRequest>;
template struct Codec<CaptureRequest>;

// failures.h
template struct Codec<FailureRecord>;
template struct Codec<SavedFailures>;
template struct Codec<WhyReply>;
template struct Codec<WhyRequest>;
template struct Codec<WatchRequest>;
template struct Codec<TakeHeldBackReply>;
template struct Codec<TakeHeldBackRequest>;

// faults.h
template struct Codec<FaultAddReply>;
template struct Codec<FaultAddRequest>;
template struct Codec<FaultListReply>;
template struct Codec<FaultListRequest>;
template struct Codec<FaultRemoveRequest>;
template struct Codec<FaultClearReply>;
template struct Codec<FaultClearRequest>;

// library.h
template struct Codec<SysfsReply>;
template struct Codec<SysfsRequest>;
template struct Codec<OpenRequest>;
template struct Codec<AdapterIdentity>;
template struct Codec<AttachRequest>;
template struct Codec<ClaimQpnBlockReply>;
template struct Codec<ClaimQpnBlockRequest>;
template struct Codec<AttachMulticastRequest>;
template struct Codec<DetachMulticastRequest>;
template struct Codec<OpenXrcDomainRequest>;
template struct Codec<CloseXrcDomainRequest>;

// lifetime.h
template struct Codec<DaemonStarted>;
template struct Codec<JoinReply>;
template struct Codec<JoinRequest>;
template struct Codec<LeaveReply>;
template struct Codec<LeaveRequest>;
template struct Codec<DownRequest>;
template struct Codec<PassRequest>;
template struct Codec<NoteRankReply>;
template struct Codec<NoteRankRequest>;

// status.h
template struct Codec<StatusReply>;
template struct Codec<StatusRequest>;
template struct Codec<TrafficReply>;
template struct Codec<TrafficRequest>;

// timeline.h
template struct Codec<TimelineReply>;
template struct Codec<TimelineRequest>;

// wiring.h
template struct Codec<WiringReply>;
template struct Codec<WiringRequest>;
template struct Codec<PortsReply>;
template struct Codec<PortsRequest>;
template struct Codec<RouteReply>;
template struct Codec<RouteRequest>;

}  // namespace ibemu::ipc
