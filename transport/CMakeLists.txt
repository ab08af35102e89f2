find_package(fmt REQUIRED)

# It borrows the enumerations and plain structs of <infiniband/verbs.h>, and calls nothing there.
ibemu_library(transport PER_PACKET LTO
  SOURCES
    adapter.cpp directory.cpp owed_acks.cpp scheduler.cpp
    base/names.cpp
    memory/key_faults.cpp memory/key_table.cpp memory/memory_access.cpp memory/regions.cpp
    qp/config.cpp qp/packets.cpp qp/queue_pair.cpp qp/transitions.cpp qp/work_requests.cpp
    queues/completion_gate.cpp queues/completion_queue.cpp queues/receive_queue.cpp
    queues/send_queue.cpp
    reports/audit.cpp reports/qp_reports.cpp reports/reporter.cpp
    requester/reliable_requester.cpp requester/requester.cpp requester/stall_watch.cpp
    requester/unreliable_requester.cpp
    responder/message_assembler.cpp responder/rc_responder.cpp responder/responder.cpp
    responder/uc_responder.cpp responder/ud_responder.cpp
  USES ibemu::wire)
# The shared libfmt would bring the system's C++ library into every program.
target_link_libraries(ibemu_transport PRIVATE fmt::fmt-header-only)
