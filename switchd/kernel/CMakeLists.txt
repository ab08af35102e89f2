target_sources(ibemu_switchd PRIVATE
  device_files.cpp
  rdma_cm/abi.cpp
  rdma_cm/channel.cpp
  rdma_cm/file.cpp
  rdma_cm/service.cpp
  sysfs/counter_files.cpp
  sysfs/sysfs.cpp
  umad/umad_file.cpp)
