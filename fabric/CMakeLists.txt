add_subdirectory(topology)
add_subdirectory(routing)

ibemu_library(fabric
  SOURCES
    fabric.cpp
    data/cables.cpp data/data_plane.cpp data/device.cpp data/forwarding.cpp data/negotiation.cpp
    data/queues.cpp data/vl_arbiter.cpp
    mgmt/directed_route.cpp mgmt/mad_agent.cpp mgmt/mad_layer.cpp mgmt/management_qps.cpp
    mgmt/pma.cpp mgmt/rmpp.cpp mgmt/sma.cpp mgmt/sma_attributes.cpp mgmt/sma_port_info.cpp
    mgmt/timer.cpp mgmt/traps.cpp
    mgmt/sa/administrator.cpp mgmt/sa/hardware_records.cpp mgmt/sa/multicast_groups.cpp
    mgmt/sa/paths.cpp mgmt/sa/query.cpp
    mgmt/sm/discovery.cpp mgmt/sm/lid_registry.cpp mgmt/sm/port_setup.cpp mgmt/sm/smp_queue.cpp
    mgmt/sm/subnet.cpp mgmt/sm/subnet_manager.cpp mgmt/sm/sweeper.cpp mgmt/sm/switch_setup.cpp
  USES ibemu::mad ibemu::routing ibemu::topology)

add_subdirectory(mgmt/cm)
